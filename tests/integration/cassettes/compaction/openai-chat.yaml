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
            id: aasMmWAIrA13bJckmigcMYILFa67YPDR
      created: 1798705185
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 30
        prompt_tokens: 347
        total_tokens: 377
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-8L0q4Z5Hl1A2YRBHZk2xc2rxpzXwLayq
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
          id: aasMmWAIrA13bJckmigcMYILFa67YPDR
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        role: tool
        tool_call_id: aasMmWAIrA13bJckmigcMYILFa67YPDR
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
      created: 1798705187
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 16
        prompt_tokens: 325
        total_tokens: 341
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-Vgnmuevuqc45QmefEEwiLYf7nDaVWVNg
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
          id: aasMmWAIrA13bJckmigcMYILFa67YPDR
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        role: tool
        tool_call_id: aasMmWAIrA13bJckmigcMYILFa67YPDR
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: Read the log of job 8.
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
              arguments: '{"job": 8}'
            id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
      created: 1798705196
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 30
        prompt_tokens: 679
        total_tokens: 709
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-jNGweq2bus2Jaog86UolQMUnOPFcNNpR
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
          id: aasMmWAIrA13bJckmigcMYILFa67YPDR
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          […]
          step 8 ok
          […]
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          […]
          step 41 ok
          step 42 ok
          step 43 ok
          [Shortened; read_tool_output handle=746057591017676d9f51d8bb]
        role: tool
        tool_call_id: aasMmWAIrA13bJckmigcMYILFa67YPDR
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: Read the log of job 8.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
          function:
            name: read_log
            arguments: '{"job": 8}'
      - content: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 8 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        role: tool
        tool_call_id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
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
      created: 1798705201
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 16
        prompt_tokens: 506
        total_tokens: 522
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-o5F0KOYbLBhmitGbl0kUmZu0bSQ2MHJ9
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
          id: aasMmWAIrA13bJckmigcMYILFa67YPDR
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          […]
          step 8 ok
          […]
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          […]
          step 41 ok
          step 42 ok
          step 43 ok
          [Shortened; read_tool_output handle=746057591017676d9f51d8bb]
        role: tool
        tool_call_id: aasMmWAIrA13bJckmigcMYILFa67YPDR
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: Read the log of job 8.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
          function:
            name: read_log
            arguments: '{"job": 8}'
      - content: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 8 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        role: tool
        tool_call_id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: Restart job 7.
        role: user
      max_completion_tokens: 80
      parallel_tool_calls: false
      temperature: 0.0
      tools:
      - type: function
        function:
          name: restart_job
          description: Restart a job.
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
              name: restart_job
              arguments: '{"job": 7}'
            id: bPLlvQ36p89ifiUvVz2xgznH6q0Pf8PU
      created: 1798705219
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 31
        prompt_tokens: 857
        total_tokens: 888
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-IJLipqOsXVsXKjMP6KfNXoFoWGZLepxy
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
          id: aasMmWAIrA13bJckmigcMYILFa67YPDR
          function:
            name: read_log
            arguments: '{"job": 7}'
      - content: |-
          step 0 ok
          […]
          step 8 ok
          […]
          step 19 ok
          ERROR job 7 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          […]
          step 41 ok
          step 42 ok
          step 43 ok
          [Shortened; read_tool_output handle=746057591017676d9f51d8bb]
        role: tool
        tool_call_id: aasMmWAIrA13bJckmigcMYILFa67YPDR
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: Read the log of job 8.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
          function:
            name: read_log
            arguments: '{"job": 8}'
      - content: |-
          step 0 ok
          step 1 ok
          step 2 ok
          step 3 ok
          step 4 ok
          step 5 ok
          step 6 ok
          step 7 ok
          step 8 ok
          step 9 ok
          step 10 ok
          step 11 ok
          step 12 ok
          step 13 ok
          step 14 ok
          step 15 ok
          step 16 ok
          step 17 ok
          step 18 ok
          step 19 ok
          ERROR job 8 lost its lease
          step 21 ok
          step 22 ok
          step 23 ok
          step 24 ok
          step 25 ok
          step 26 ok
          step 27 ok
          step 28 ok
          step 29 ok
          step 30 ok
          step 31 ok
          step 32 ok
          step 33 ok
          step 34 ok
          step 35 ok
          step 36 ok
          step 37 ok
          step 38 ok
          step 39 ok
          step 40 ok
          step 41 ok
          step 42 ok
          step 43 ok
        role: tool
        tool_call_id: tdaDPT5NMOfnbN1SzKRC1uNBBXVk4KvP
      - content: |-
          <tool_call>
          {"name": "read_log", "arguments
        role: assistant
      - content: Restart job 7.
        role: user
      - content: null
        role: assistant
        tool_calls:
        - type: function
          id: bPLlvQ36p89ifiUvVz2xgznH6q0Pf8PU
          function:
            name: restart_job
            arguments: '{"job": 7}'
      - content: restarted
        role: tool
        tool_call_id: bPLlvQ36p89ifiUvVz2xgznH6q0Pf8PU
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
            {"name": "restart_job", "
      created: 1798705250
      model: smollm2
      object: chat.completion
      usage:
        completion_tokens: 16
        prompt_tokens: 584
        total_tokens: 600
        prompt_tokens_details:
          cached_tokens: 9
      id: chatcmpl-y9I24ipAJbTz1QIE2wTf22BrAdAXy9se
