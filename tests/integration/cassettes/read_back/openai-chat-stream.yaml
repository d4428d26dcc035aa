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
      - content: Read the log of job 7.
        role: user
      max_completion_tokens: 80
      parallel_tool_calls: false
      stream_options:
        include_usage: true
      temperature: 0.0
      tools:
      - type: function
        function:
          name: read_log
          description: Read the log of a job.
          parameters:
            properties:
              job:
                type: integer
            required:
            - job
            type: object
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798703916,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"id":"SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt","type":"function","function":{"name":"read_log","arguments":"{"}}]}}],"created":1798703917,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798703918,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"job"}}]}}],"created":1798703918,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798703918,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" 7"}}]}}],"created":1798703918,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]}}],"created":1798703918,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"tool_calls","index":0,"delta":{}}],"created":1798703919,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798703919,"id":"chatcmpl-Zx6I2iwoz0RbLjG44O7y6D0EfIWp9Pwx","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":30,"prompt_tokens":347,"total_tokens":377,"prompt_tokens_details":{"cached_tokens":36}}}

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
      - content: Read the log of job 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          [lines 2-393 omitted]
          step 393 ok
          step 394 ok
          step 395 ok
          step 396 ok
          step 397 ok
          step 398 ok
          step 399 ok
          ERROR refunds.py:41 the ledger does not balance
          step 401 ok
          step 402 ok
          step 403 ok
          step 404 ok
          step 405 ok
          step 406 ok
          step 407 ok
          step 408 ok
          step 409 ok
          [lines 411-795 omitted]
          step 795 ok
          step 796 ok
          step 797 ok
          step 798 ok
          step 799 ok
          [Cut by tidegate: showing parts of 800 lines, 9525 bytes. Call read_tool_output with handle "77bf17ebd37a746ebc2f78a5" to read or search the rest.]
        role: tool
        tool_call_id: SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt
      max_completion_tokens: 16
      stream_options:
        include_usage: true
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798703924,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"<"}}],"created":1798703924,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"tool"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"_"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"call"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":">"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\n"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"{\""}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"name"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\":"}}],"created":1798703925,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" \""}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"read"}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"_"}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"log"}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\","}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" \""}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"arguments"}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"length","index":0,"delta":{}}],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798703926,"id":"chatcmpl-Xogl67uiyzLpGlEHSi8EUofvHu80iz5z","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":16,"prompt_tokens":320,"total_tokens":336,"prompt_tokens_details":{"cached_tokens":14}}}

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
      - content: Read the log of job 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          [lines 2-393 omitted]
          step 393 ok
          step 394 ok
          step 395 ok
          step 396 ok
          step 397 ok
          step 398 ok
          step 399 ok
          ERROR refunds.py:41 the ledger does not balance
          step 401 ok
          step 402 ok
          step 403 ok
          step 404 ok
          step 405 ok
          step 406 ok
          step 407 ok
          step 408 ok
          step 409 ok
          [lines 411-795 omitted]
          step 795 ok
          step 796 ok
          step 797 ok
          step 798 ok
          step 799 ok
          [Cut by tidegate: showing parts of 800 lines, 9525 bytes. Call read_tool_output with handle "77bf17ebd37a746ebc2f78a5" to read or search the rest.]
        role: tool
        tool_call_id: SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: 'Call read_tool_output with {"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
        role: user
      max_completion_tokens: 80
      parallel_tool_calls: false
      stream_options:
        include_usage: true
      temperature: 0.0
      tools:
      - type: function
        function:
          name: read_tool_output
          description: Read, search or query the full text of a tool result that was cut, when what you need is not in the
            part shown. Use it only with a handle from a cut result's notice. Leave out, or leave empty, the arguments you
            do not need.
          parameters:
            properties:
              handle:
                description: The handle in the notice.
                type: string
              search:
                default: ''
                description: Literal text to find; lower case matches any case.
                type: string
              offset:
                default: 0
                description: The character to start at, as a reply gives it. Negative counts from the end.
                type: integer
              regex:
                default: ''
                description: A regular expression to find, in place of search.
                type: string
              start_line:
                default: 0
                description: The line to start at, from 1. Negative counts from the end.
                type: integer
              max_lines:
                default: 0
                description: The most lines to show.
                type: integer
              jmespath:
                default: ''
                description: 'A JMESPath query over JSON, or over a table as an array of records: items[?phase!=''Running''].name,
                  sum([?qty>`5`].total). parse(stdout) opens either inside a string. The other arguments apply to its result.'
                type: string
            required:
            - handle
            type: object
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798703979,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"id":"IwSwwcHG7xmwzQfB8vCm2AGaQStCOmLz","type":"function","function":{"name":"read_tool_output","arguments":"{"}}]}}],"created":1798703990,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\""}}]}}],"created":1798703991,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"handle"}}]}}],"created":1798703992,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798703993,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" \""}}]}}],"created":1798703993,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"7"}}]}}],"created":1798703994,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"7"}}]}}],"created":1798703995,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"bf"}}]}}],"created":1798703995,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"1"}}]}}],"created":1798703996,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"7"}}]}}],"created":1798703996,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"eb"}}]}}],"created":1798703997,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"d"}}]}}],"created":1798703997,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"3"}}]}}],"created":1798703998,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"7"}}]}}],"created":1798703999,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"a"}}]}}],"created":1798703999,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"7"}}]}}],"created":1798704000,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"4"}}]}}],"created":1798704000,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"6"}}]}}],"created":1798704001,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"eb"}}]}}],"created":1798704001,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"c"}}]}}],"created":1798704002,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"2"}}]}}],"created":1798704002,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"f"}}]}}],"created":1798704003,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"7"}}]}}],"created":1798704004,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"8"}}]}}],"created":1798704004,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"a"}}]}}],"created":1798704004,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"5"}}]}}],"created":1798704004,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\","}}]}}],"created":1798704005,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" \""}}]}}],"created":1798704005,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"search"}}]}}],"created":1798704006,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\":"}}]}}],"created":1798704007,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" \""}}]}}],"created":1798704007,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"step"}}]}}],"created":1798704008,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" 1"}}]}}],"created":1798704010,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"2"}}]}}],"created":1798704011,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"3"}}]}}],"created":1798704011,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":" ok"}}]}}],"created":1798704012,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"\"}"}}]}}],"created":1798704013,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"tool_calls","index":0,"delta":{}}],"created":1798704018,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798704018,"id":"chatcmpl-7YstoQ7N0s3gIo0tnIiY1YLcKrIBoWZI","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":64,"prompt_tokens":1003,"total_tokens":1067,"prompt_tokens_details":{"cached_tokens":36}}}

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
      - content: Read the log of job 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          [lines 2-393 omitted]
          step 393 ok
          step 394 ok
          step 395 ok
          step 396 ok
          step 397 ok
          step 398 ok
          step 399 ok
          ERROR refunds.py:41 the ledger does not balance
          step 401 ok
          step 402 ok
          step 403 ok
          step 404 ok
          step 405 ok
          step 406 ok
          step 407 ok
          step 408 ok
          step 409 ok
          [lines 411-795 omitted]
          step 795 ok
          step 796 ok
          step 797 ok
          step 798 ok
          step 799 ok
          [Cut by tidegate: showing parts of 800 lines, 9525 bytes. Call read_tool_output with handle "77bf17ebd37a746ebc2f78a5" to read or search the rest.]
        role: tool
        tool_call_id: SRHUwWAXBd2I3HBaSrvOX9Q9NZ0lDiwt
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: 'Call read_tool_output with {"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: IwSwwcHG7xmwzQfB8vCm2AGaQStCOmLz
          function:
            name: read_tool_output
            arguments: '{"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
      - content: |-
          [line 122, offset 1342]
          step 121 ok
          step 122 ok
          step 123 ok
          step 124 ok
          step 125 ok
          [1 match in all; end]
        role: tool
        tool_call_id: IwSwwcHG7xmwzQfB8vCm2AGaQStCOmLz
      max_completion_tokens: 16
      stream_options:
        include_usage: true
      temperature: 0.0
  response:
    status: 200
    content_type: text/event-stream
    body: |+
      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"role":"assistant","content":null}}],"created":1798704025,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"<"}}],"created":1798704025,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"tool"}}],"created":1798704025,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"_"}}],"created":1798704025,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"call"}}],"created":1798704026,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":">"}}],"created":1798704026,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\n"}}],"created":1798704026,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"{\""}}],"created":1798704027,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"name"}}],"created":1798704027,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\":"}}],"created":1798704027,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":" \""}}],"created":1798704027,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"read"}}],"created":1798704028,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"_"}}],"created":1798704028,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"tool"}}],"created":1798704028,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"_"}}],"created":1798704028,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"output"}}],"created":1798704029,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":null,"index":0,"delta":{"content":"\","}}],"created":1798704029,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[{"finish_reason":"length","index":0,"delta":{}}],"created":1798704029,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk"}

      data: {"choices":[],"created":1798704029,"id":"chatcmpl-XTt8NVq01DO8JwBA2IQTp15r1sUmJUUF","model":"smollm2","object":"chat.completion.chunk","usage":{"completion_tokens":16,"prompt_tokens":525,"total_tokens":541,"prompt_tokens_details":{"cached_tokens":9}}}

      data: [DONE]

...
