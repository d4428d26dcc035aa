# Written by `make record`. Do not edit: see docs/testing.md.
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
      id: chatcmpl-nBXq3vjeEwNovThqnepBKgtB2d5tWGsD
      type: message
      role: assistant
      content:
      - type: tool_use
        id: FWCIt6O4lHOj6sdSkgBWoSKFhM5P1KGH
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
          id: FWCIt6O4lHOj6sdSkgBWoSKFhM5P1KGH
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: FWCIt6O4lHOj6sdSkgBWoSKFhM5P1KGH
          is_error: false
      model: smollm2
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-TSBuReoaeBS8rIrpwcPtMhrfFr1yEhdp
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
        input_tokens: 311
        output_tokens: 16
