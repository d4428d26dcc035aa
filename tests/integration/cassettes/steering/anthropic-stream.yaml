# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 80
      messages:
      - role: user
        content: Look up order 7.
      model: smollm2
      stream: true
      system: |-
        You are a support agent.

        Never promise a date.
      tool_choice:
        type: auto
        disable_parallel_tool_use: true
      tools:
      - name: find_order
        input_schema:
          properties:
            order_id:
              type: integer
          required:
          - order_id
          type: object
        description: Look up an order.
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"chatcmpl-aNULDSo1YhyKV2siSNSUJmpCn2JLT6Uu","type":"message","role":"assistant","content":[],"model":"smollm2","stop_reason":null,"stop_sequence":null,"usage":{"cache_read_input_tokens":353,"input_tokens":1,"output_tokens":0}}}

      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"oFP23Lu5eqBWcFpXycYETipwyLpwOlRA","name":"find_order"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"order"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"_"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"id"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":" 7"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"}"}}

      event: content_block_stop
      data: {"type":"content_block_stop","index":0}

      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"tool_use","stop_sequence":null},"usage":{"output_tokens":32}}

      event: message_stop
      data: {"type":"message_stop"}

- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 16
      messages:
      - role: user
        content: Look up order 7.
      - role: assistant
        content:
        - type: tool_use
          name: find_order
          input:
            order_id: 7
          id: oFP23Lu5eqBWcFpXycYETipwyLpwOlRA
      - role: user
        content:
        - type: tool_result
          content: shipped
          tool_use_id: oFP23Lu5eqBWcFpXycYETipwyLpwOlRA
          is_error: false
        - type: text
          text: |-
            <operator_instruction>
            This customer is on the gold plan.
            </operator_instruction>
      model: smollm2
      stream: true
      system: |-
        You are a support agent.

        Never promise a date.
      tool_choice:
        type: auto
        disable_parallel_tool_use: true
      tools:
      - name: find_order
        input_schema:
          properties:
            order_id:
              type: integer
          required:
          - order_id
          type: object
        description: Look up an order.
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"chatcmpl-mfVpHoEPzUq0WAAgIjgdEEJ3VeD3ZVaq","type":"message","role":"assistant","content":[],"model":"smollm2","stop_reason":null,"stop_sequence":null,"usage":{"cache_read_input_tokens":385,"input_tokens":39,"output_tokens":0}}}

      event: content_block_start
      data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"The"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" result"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" is"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":":"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" shipped"}}

      event: content_block_delta
      data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"."}}

      event: content_block_stop
      data: {"type":"content_block_stop","index":0}

      event: message_delta
      data: {"type":"message_delta","delta":{"stop_reason":"end_turn","stop_sequence":null},"usage":{"output_tokens":7}}

      event: message_stop
      data: {"type":"message_stop"}

...
