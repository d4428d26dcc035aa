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
      id: chatcmpl-IOZXTM1XuQMQrbSxnzouZnWGKvVG594l
      type: message
      role: assistant
      content:
      - type: tool_use
        id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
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
          id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
          is_error: false
      model: smollm2
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-a54LkYhGtFTPcRPdAUPCeYodi9L1ZKLE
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
        input_tokens: 316
        output_tokens: 16
- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 80
      messages:
      - role: user
        content: Read the log of job 7.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 7
          id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: Read the log of job 8.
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
      id: chatcmpl-jGUgI88qmjfZwAKf1NMeTa20xTogfoba
      type: message
      role: assistant
      content:
      - type: tool_use
        id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
        name: read_log
        input:
          job: 8
      model: smollm2
      stop_reason: tool_use
      stop_sequence: null
      usage:
        cache_read_input_tokens: 9
        input_tokens: 670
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
          id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: Read the log of job 8.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 8
          id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
          is_error: false
      model: smollm2
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-h82E18uVk1WTDiKnv1s3EUSAn8wl5wWA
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
        input_tokens: 497
        output_tokens: 16
- request:
    method: POST
    path: /v1/messages
    body:
      max_tokens: 80
      messages:
      - role: user
        content: Read the log of job 7.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 7
          id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: Read the log of job 8.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 8
          id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: Restart job 7.
      model: smollm2
      system: You are a support agent.
      tool_choice:
        type: auto
        disable_parallel_tool_use: true
      tools:
      - name: restart_job
        input_schema:
          properties:
            job:
              type: integer
          required:
          - job
          type: object
        description: Restart a job.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-62aqHIWlyGFKY2pY1BhOEsSkxqogxc1J
      type: message
      role: assistant
      content:
      - type: tool_use
        id: HDZvMpY6qtBMlTfTblNy4FtzRPuAnkL2
        name: restart_job
        input:
          job: 7
      model: smollm2
      stop_reason: tool_use
      stop_sequence: null
      usage:
        cache_read_input_tokens: 9
        input_tokens: 848
        output_tokens: 31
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
          id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: 6xntlzHHmhoKNzszIIFmmYiivJAtbZfT
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: Read the log of job 8.
      - role: assistant
        content:
        - type: tool_use
          name: read_log
          input:
            job: 8
          id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
      - role: user
        content:
        - type: tool_result
          content: |-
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
          tool_use_id: M2iES3dfnniLuv1taA3T02tg6mvWJ7sc
          is_error: false
      - role: assistant
        content: |-
          <tool_call>
          {"name": "read_log", "arguments
      - role: user
        content: Restart job 7.
      - role: assistant
        content:
        - type: tool_use
          name: restart_job
          input:
            job: 7
          id: HDZvMpY6qtBMlTfTblNy4FtzRPuAnkL2
      - role: user
        content:
        - type: tool_result
          content: restarted
          tool_use_id: HDZvMpY6qtBMlTfTblNy4FtzRPuAnkL2
          is_error: false
      model: smollm2
      system: You are a support agent.
      temperature: 0.0
  response:
    status: 200
    content_type: application/json; charset=utf-8
    body:
      id: chatcmpl-3HbAEHatt4msKmKRkIxdzSDxzFpgRfvY
      type: message
      role: assistant
      content:
      - type: text
        text: |-
          <tool_call>
          {"name": "restart_job", "
      model: smollm2
      stop_reason: max_tokens
      stop_sequence: null
      usage:
        cache_read_input_tokens: 9
        input_tokens: 575
        output_tokens: 16
