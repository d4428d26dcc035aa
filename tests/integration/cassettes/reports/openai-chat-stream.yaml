# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/chat/completions
    body:
      model: smollm2
      stream: true
      messages:
      - content: You are a support agent.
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
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798704700,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"id":"DN2rm3G3vVcfbOvXzKhzFlt1xycjpoxA","type":"function","function":{"name":"find_order","arguments":"{"}}]}}],"created":1798704704,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798704705,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"order"}}]}}],"created":1798704705,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"_"}}]}}],"created":1798704705,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"id"}}]}}],"created":1798704706,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798704706,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" 7"}}]}}],"created":1798704707,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]}}],"created":1798704707,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"tool_calls","index":0,"delta":{}}],"created":1798704709,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798704709,"id":"chatcmpl-aE7PgLXSWxCPtVWWT9Ob4NXotugc9GVW","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":32,"prompt_tokens":347,"total_tokens":379,"prompt_tokens_details":{"cached_tokens":9}}}

      data: [DONE]

- request:
    method: POST
    path: /v1/chat/completions
    body:
      model: smollm2
      stream: true
      messages:
      - content: You are a support agent.
        role: system
      - content: Look up order 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: DN2rm3G3vVcfbOvXzKhzFlt1xycjpoxA
          function:
            name: find_order
            arguments: '{"order_id": 7}'
      - content: '{"id": 7, "status": "shipped", "card": "4111-canary"}'
        role: tool
        tool_call_id: DN2rm3G3vVcfbOvXzKhzFlt1xycjpoxA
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
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798704715,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"The"}}],"created":1798704715,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" result"}}],"created":1798704715,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" is"}}],"created":1798704716,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":":"}}],"created":1798704716,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" {\""}}],"created":1798704716,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"id"}}],"created":1798704716,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\":"}}],"created":1798704717,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" "}}],"created":1798704717,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"7"}}],"created":1798704717,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":","}}],"created":1798704717,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" \""}}],"created":1798704717,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"status"}}],"created":1798704718,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\":"}}],"created":1798704718,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" \""}}],"created":1798704719,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"sh"}}],"created":1798704719,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"ipped"}}],"created":1798704720,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"length","index":0,"delta":{}}],"created":1798704720,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798704720,"id":"chatcmpl-f6HLEk3lU08LKKsPmOFsywwrRsWBPXo1","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":16,"prompt_tokens":416,"total_tokens":432,"prompt_tokens_details":{"cached_tokens":378}}}

      data: [DONE]

...
