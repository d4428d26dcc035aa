# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/chat/completions
    body:
      model: smollm2
      stream: true
      messages:
      - content: |-
          You are a support agent.

          Never promise a date.
        role: system
      - content: Look up order 7.
        role: user
      max_completion_tokens: 80
      parallel_tool_calls: false
      stream_options:
        include_usage: true
      temperature: 0.0
      tools:
      - type: function
        function:
          name: find_order
          description: Look up an order.
          parameters:
            properties:
              order_id:
                type: integer
            required:
            - order_id
            type: object
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798704545,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"id":"Dce33zCDGtnViLfdaez4wAvgiN4CXUIn","type":"function","function":{"name":"find_order","arguments":"{"}}]}}],"created":1798704549,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798704550,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"order"}}]}}],"created":1798704551,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"_"}}]}}],"created":1798704551,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"id"}}]}}],"created":1798704551,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798704551,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" 7"}}]}}],"created":1798704552,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]}}],"created":1798704552,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"tool_calls","index":0,"delta":{}}],"created":1798704554,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798704554,"id":"chatcmpl-ysss32wLA3vZaad0j9JyvfTZ9kI8Sl8i","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":32,"prompt_tokens":354,"total_tokens":386,"prompt_tokens_details":{"cached_tokens":9}}}

      data: [DONE]

- request:
    method: POST
    path: /v1/chat/completions
    body:
      model: smollm2
      stream: true
      messages:
      - content: |-
          You are a support agent.

          Never promise a date.
        role: system
      - content: Look up order 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: Dce33zCDGtnViLfdaez4wAvgiN4CXUIn
          function:
            name: find_order
            arguments: '{"order_id": 7}'
      - content: shipped
        role: tool
        tool_call_id: Dce33zCDGtnViLfdaez4wAvgiN4CXUIn
      - content: |-
          <operator_instruction>
          This customer is on the gold plan.
          </operator_instruction>
        role: user
      max_completion_tokens: 16
      parallel_tool_calls: false
      stream_options:
        include_usage: true
      temperature: 0.0
      tools:
      - type: function
        function:
          name: find_order
          description: Look up an order.
          parameters:
            properties:
              order_id:
                type: integer
            required:
            - order_id
            type: object
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"The"}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" result"}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" is"}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":":"}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" gold"}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" plan"}}],"created":1798704562,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"."}}],"created":1798704563,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"stop","index":0,"delta":{}}],"created":1798704563,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798704563,"id":"chatcmpl-6GUZhXAn3IKV3K25YfKNVNKU322vWIXP","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":8,"prompt_tokens":424,"total_tokens":432,"prompt_tokens_details":{"cached_tokens":385}}}

      data: [DONE]

...
