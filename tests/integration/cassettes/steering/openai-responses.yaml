# Written by `make record`. Do not edit: see docs/contributing.md.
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
      completed_at: 1798704568
      created_at: 1798704568
      id: resp_nnO8jOOSiA57sB94U0WtpJefNO7ETJhc
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"order_id": 7}'
        call_id: fc_aE5703JyaEuHqZ28PwfbQdDpkw6ypiCV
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
        call_id: fc_aE5703JyaEuHqZ28PwfbQdDpkw6ypiCV
        name: find_order
        type: function_call
        status: completed
      - type: function_call_output
        output: shipped
        call_id: fc_aE5703JyaEuHqZ28PwfbQdDpkw6ypiCV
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
      completed_at: 1798704576
      created_at: 1798704576
      id: resp_ohplwxhp4mhAqRTSnZ3BC7MWYVewjudk
      model: smollm2
      object: response
      output:
      - content:
        - type: output_text
          annotations: []
          logprobs: []
          text: 'The result is: shipped.'
        id: msg_L7C2szEhdajgPzurqFNgwRdMybaM3OSS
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
