# Written by `make record`. Do not edit: see docs/testing.md.
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Look up order 7.
        role: user
        type: message
      max_output_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: find_order
        description: Look up an order.
        parameters:
          properties:
            order_id:
              type: integer
          required:
          - order_id
          type: object
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798377330
      created_at: 1798377330
      id: resp_BvCS1OamKLupLu1971HQ52WKqv2gdMNB
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"order_id": 7}'
        call_id: fc_VnV6fIHoBUaKBkkjG1U45nBC7f2MPESx
        name: find_order
      status: completed
      usage:
        input_tokens: 347
        output_tokens: 32
        total_tokens: 379
        input_tokens_details:
          cached_tokens: 346
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: You are a support agent.
        role: system
        type: message
      - content: Look up order 7.
        role: user
        type: message
      - arguments: '{"order_id": 7}'
        call_id: fc_VnV6fIHoBUaKBkkjG1U45nBC7f2MPESx
        name: find_order
        type: function_call
        status: completed
      - type: function_call_output
        output: '{"id": 7, "status": "shipped", "card": "4111-canary"}'
        call_id: fc_VnV6fIHoBUaKBkkjG1U45nBC7f2MPESx
      max_output_tokens: 16
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: find_order
        description: Look up an order.
        parameters:
          properties:
            order_id:
              type: integer
          required:
          - order_id
          type: object
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798377335
      created_at: 1798377335
      id: resp_yaLRsrwr07dN1Ij93f0rtaHGWXUwYpWy
      model: smollm2
      object: response
      output:
      - content:
        - type: output_text
          annotations: []
          logprobs: []
          text: 'The result is: {"id": 7, "status": "shipped'
        id: msg_rj3FAANk4fk3xGBoxzGmmOHuf5jcUy8m
        role: assistant
        status: completed
        type: message
      status: completed
      usage:
        input_tokens: 416
        output_tokens: 16
        total_tokens: 432
        input_tokens_details:
          cached_tokens: 378
