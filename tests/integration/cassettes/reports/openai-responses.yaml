# Written by `make record`. Do not edit: see docs/contributing.md.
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
      completed_at: 1798704730
      created_at: 1798704730
      id: resp_QrqNaOiYlCjbKWd1HSbfFDC3DQiwdhpV
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"order_id": 7}'
        call_id: fc_F0sciTOvSUbV2E1n79kuY50wXEITwniG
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
        call_id: fc_F0sciTOvSUbV2E1n79kuY50wXEITwniG
        name: find_order
        type: function_call
        status: completed
      - type: function_call_output
        output: '{"id": 7, "status": "shipped", "card": "4111-canary"}'
        call_id: fc_F0sciTOvSUbV2E1n79kuY50wXEITwniG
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
      completed_at: 1798704741
      created_at: 1798704741
      id: resp_gC8QW7rz7NlADtengWyDf4Cd31fv2eqF
      model: smollm2
      object: response
      output:
      - content:
        - type: output_text
          annotations: []
          logprobs: []
          text: 'The result is: {"id": 7, "status": "shipped'
        id: msg_0NaNHxrUk0HzWySHg10srbKE6PQq5q7v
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
