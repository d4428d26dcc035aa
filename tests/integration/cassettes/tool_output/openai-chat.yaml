# Written by `make record`. Do not edit: see docs/contributing.md.
- request:
    method: POST
    path: /v1/chat/completions
    body:
      model: smollm2
      stream: false
      messages:
      - content: You are a support agent.
        role: system
      - content: Read the log of job 7.
        role: user
      max_completion_tokens: 80
      parallel_tool_calls: false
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
    content_type: application/json; charset=utf-8
    body:
      choices:
      - finish_reason: tool_calls
        index: 0
        message:
          role: assistant
          content: ''
          tool_calls:
          - type: function
            function:
              name: read_log
              arguments: '{"job": 7}'
            id: pTBDpsZ3XMuXjouS5JNx7cmxvGfJfguW
      created: 1798704470
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 30
        prompt_tokens: 347
        total_tokens: 377
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-DC2dVMgyyidtEMk36HlH8hMzmTFiwLHg
- request:
    method: POST
    path: /v1/chat/completions
    body:
      model: smollm2
      stream: false
      messages:
      - content: You are a support agent.
        role: system
      - content: Read the log of job 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: pTBDpsZ3XMuXjouS5JNx7cmxvGfJfguW
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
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
        role: tool
        tool_call_id: pTBDpsZ3XMuXjouS5JNx7cmxvGfJfguW
      max_completion_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      choices:
      - finish_reason: length
        index: 0
        message:
          role: assistant
          content: |-
            <tool_call>
            {"name": "read_log", "arguments
      created: 1798704490
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 16
        prompt_tokens: 338
        total_tokens: 354
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-vAQzUhLgDnEDdErLkxwbDDWi884PWr1g
