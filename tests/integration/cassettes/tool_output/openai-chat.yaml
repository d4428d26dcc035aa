# Written by `make record`. Do not edit: see docs/testing.md.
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
            id: mxM9naxTJ7EFP9KZcAz9pCjRGsqyEJEo
      created: 1798521050
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 30
        prompt_tokens: 347
        total_tokens: 377
        prompt_tokens_details:
          cached_tokens: 0
      id: chatcmpl-XJRC55FMMEhaKNFSPOkiSWrTxsVt04UR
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
          id: mxM9naxTJ7EFP9KZcAz9pCjRGsqyEJEo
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
        tool_call_id: mxM9naxTJ7EFP9KZcAz9pCjRGsqyEJEo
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
      created: 1798521051
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 16
        prompt_tokens: 320
        total_tokens: 336
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-j3lPpIsrdVKiIik3lAgZjH9McPN9QHxF
