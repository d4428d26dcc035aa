# Written by `make record`. Do not edit: see docs/testing.md.
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: |-
          You are a support agent.

          Never promise a date.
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
      completed_at: 1798194154
      created_at: 1798194154
      id: resp_dsM4Hb6wcCGP4G1aOUnNwOeI3Q5ITBnl
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"order_id": 7}'
        call_id: fc_DKA78xPASn1ZAXKwaKbXShAjnjPYv8eJ
        name: find_order
      status: completed
      usage:
        input_tokens: 354
        output_tokens: 32
        total_tokens: 386
        input_tokens_details:
          cached_tokens: 353
- request:
    method: POST
    path: /v1/responses
    body:
      model: smollm2
      stream: false
      input:
      - content: |-
          You are a support agent.

          Never promise a date.
        role: system
        type: message
      - content: Look up order 7.
        role: user
        type: message
      - arguments: '{"order_id": 7}'
        call_id: fc_DKA78xPASn1ZAXKwaKbXShAjnjPYv8eJ
        name: find_order
        type: function_call
        status: completed
      - type: function_call_output
        output: shipped
        call_id: fc_DKA78xPASn1ZAXKwaKbXShAjnjPYv8eJ
      - content: |-
          <operator_instruction>
          This customer is on the gold plan.
          </operator_instruction>
        role: user
        type: message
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
      completed_at: 1798194157
      created_at: 1798194157
      id: resp_IhqrRJJOG2CAxOzzsje2ScNaoQfLgdNn
      model: smollm2
      object: response
      output:
      - content:
        - type: output_text
          annotations: []
          logprobs: []
          text: 'The result is: shipped.'
        id: msg_Z0EzvHBD7bmeoukXqfEjJfP56HJp6YuK
        role: assistant
        status: completed
        type: message
      status: completed
      usage:
        input_tokens: 424
        output_tokens: 7
        total_tokens: 431
        input_tokens_details:
          cached_tokens: 385
