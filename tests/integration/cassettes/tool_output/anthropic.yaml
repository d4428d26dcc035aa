# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 80
      messages:
      - role: user
        content: Read the log of job 7.
      model: smollm2
      system: You are a support agent.
      tool_choice:
        type: auto
        disable_parallel_tool_use: true
      tools:
      - name: read_log
        input_schema:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        description: Read the log of a job.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-cX1dG0mKKmbanoBugc2MmJwFkit4gmEg
      type: message
      role: assistant
      content:
      - type: tool_use
        id: kvkhTQGaFB1wYYzOHEEjj6G3DH9IIO8a
        name: read_log
        input:
          job: 7
      model: smollm2
      stop_reason: tool_use
      stop_sequence: null
      usage:
        cache_read_input_tokens: 9
        input_tokens: 338
        output_tokens: 30
- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 16
      messages:
      - role: user
        content: Read the log of job 7.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 7
          id: kvkhTQGaFB1wYYzOHEEjj6G3DH9IIO8a
      - role: user
        content:
        - type: tool_result
          content: |-
            step 0 ok
            [lines 2-391 omitted]
            step 391 ok
            step 392 ok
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
            step 410 ok
            [lines 412-790 omitted]
            step 790 ok
            step 791 ok
            step 792 ok
            step 793 ok
            step 794 ok
            step 795 ok
            step 796 ok
            step 797 ok
            step 798 ok
            step 799 ok
            [Cut by tidegate: showing parts of 800 lines, 9525 bytes.]
          tool_use_id: kvkhTQGaFB1wYYzOHEEjj6G3DH9IIO8a
          is_error: false
      model: smollm2
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-taipzVzuG0qSmQnAGZZuNO4gdzlAojT3
      type: message
      role: assistant
      content:
      - type: text
        text: |-
          <tool_call>
          {"name": "read_log", "arguments
      model: smollm2
      stop_reason: max_tokens
      stop_sequence: null
      usage:
        cache_read_input_tokens: 9
        input_tokens: 329
        output_tokens: 16
