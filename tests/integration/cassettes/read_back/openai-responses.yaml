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
      - content: Read the log of job 7.
        role: user
        type: message
      max_output_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: read_log
        description: Read the log of a job.
        parameters:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798704871
      created_at: 1798704871
      id: resp_xHWLXyfPvJrrD3X3IscnVTTgMAVxJ3JK
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"job": 7}'
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
        name: read_log
      status: completed
      usage:
        input_tokens: 347
        output_tokens: 30
        total_tokens: 377
        input_tokens_details:
          cached_tokens: 11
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
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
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
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
      max_output_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798704876
      created_at: 1798704876
      id: resp_tkNG2No4YCaTvL03yiMcjNS11tCfg2Pn
      model: smollm2
      object: response
      output:
      - content:
        - type: output_text
          annotations: []
          logprobs: []
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
        id: msg_fruqigHzBPxgX2z6Lm9rtvANM0j9VrGP
        role: assistant
        status: completed
        type: message
      status: completed
      usage:
        input_tokens: 320
        output_tokens: 16
        total_tokens: 336
        input_tokens_details:
          cached_tokens: 9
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
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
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
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_fruqigHzBPxgX2z6Lm9rtvANM0j9VrGP
      - content: 'Call read_tool_output with {"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
        role: user
        type: message
      max_output_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        name: read_tool_output
        description: Read, search or query the full text of a tool result that was cut, when what you need is not in the part
          shown. Use it only with a handle from a cut result's notice. Leave out, or leave empty, the arguments you do not
          need.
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
        strict: false
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798704906
      created_at: 1798704906
      id: resp_0TwDjXwfDTtigiL0krdmSjYYM9UMXUp7
      model: smollm2
      object: response
      output:
      - type: function_call
        status: completed
        arguments: '{"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
        call_id: fc_CoYnaHjE8hkWoz4deACJRnaaycvg6ybh
        name: read_tool_output
      status: completed
      usage:
        input_tokens: 1003
        output_tokens: 64
        total_tokens: 1067
        input_tokens_details:
          cached_tokens: 9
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
      - content: Read the log of job 7.
        role: user
        type: message
      - arguments: '{"job": 7}'
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
        name: read_log
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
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
        call_id: fc_bsE4DzhLSahCJKmiY8RNtU4LJpDkU6WR
      - type: message
        content:
        - type: output_text
          text: |-
            <tool_call>
            {"name": "read_log", "arguments
          annotations: []
        role: assistant
        id: msg_fruqigHzBPxgX2z6Lm9rtvANM0j9VrGP
      - content: 'Call read_tool_output with {"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
        role: user
        type: message
      - arguments: '{"handle": "77bf17ebd37a746ebc2f78a5", "search": "step 123 ok"}'
        call_id: fc_CoYnaHjE8hkWoz4deACJRnaaycvg6ybh
        name: read_tool_output
        type: function_call
        status: completed
      - type: function_call_output
        output: |-
          [line 122, offset 1342]
          step 121 ok
          step 122 ok
          step 123 ok
          step 124 ok
          step 125 ok
          [1 match in all; end]
        call_id: fc_CoYnaHjE8hkWoz4deACJRnaaycvg6ybh
      max_output_tokens: 16
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      completed_at: 1798704915
      created_at: 1798704915
      id: resp_p0Cr25O17S47kQziH3th4I03Ia2WpcrN
      model: smollm2
      object: response
      output:
      - content:
        - type: output_text
          annotations: []
          logprobs: []
          text: |-
            <tool_call>
            {"name": "read_tool_output",
        id: msg_aKvS5S4moF5NcSiT8Vio9FKjTlOt126C
        role: assistant
        status: completed
        type: message
      status: completed
      usage:
        input_tokens: 525
        output_tokens: 16
        total_tokens: 541
        input_tokens_details:
          cached_tokens: 9
