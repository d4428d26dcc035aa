"""Every word and pattern by which tidegate recognises a failure, in logs and in JSON, across languages and tools.

Each pattern does bounded work at one position, so a scan is linear however long the lines are.
"""

# The signals of a log's line. The ranking has a fitted weight for each name, so refit it after any change.

PHRASES = {
    "success": r"errors?[:=] ?(?:0|none|null|nil|false)|errors?\": ?(?:0|null|false)|error\(s\): 0|failures?[:=] ?0"
    r"|failed[:=] ?0|fail 0|error(?<=\b0 error)(?:s|(?![:\]]| \w))|fail(?<=\b0 fail)\w{0,4}+(?!:| to | with )"
    r"|error(?<=\bno error)s?|passed|pass|success\w{0,5}|succeeded|exited with 0|exit (?:code|status):? 0",
    "exit": r"exit(?:ed)?(?: with)?(?: (?:error|exit|return))?(?:[ _](?:code|status|value))?[:=]? ?[-(']?[1-9]\d{0,9}"
    r"|non-zero (?:exit|code|status|return)|returned (?:exit code |error code )?[1-9]\d{0,2}"
    r"|error(?<=\] error) [1-9]\d{0,2}",
    "tally": r"fail(?<=\d fail)(?:ed(?!:| to | with )|ing|ures?)|problem(?<=\d problem)s?|offense(?<=\d offense)s?"
    # After a time, a column or a process id, the word is a level and no count.
    r"|error(?<=\d error)(?:s|(?![:\]]| \S))|error(?<=[\s\(]1 error)(?= (?:in|and|generated|found|occurred)\b)"
    r"|test(?<=\d test)s? failed|failures?[:=] ?[1-9]\d{0,6}|failed[:=] ?[1-9]\d{0,6}|errors[:=] ?[1-9]\d{0,6}"
    r"|fail [1-9]\d{0,6}|build fail(?:ed|ure)",
    "error_label": r"error(?= ?[:\]]|\[\w| [a-z]{1,4}\d{3})|fatal(?=[:\]]| error)|panic(?=:)|failure(?=:)"
    r'|error(?=": ?["{])|error(?<=[: ]"error)(?="[,}])|error(?<=level=error)|fatal(?=")',
    "error": r"errors?|errored|erroneous|err!|exception|fatal|critical|severe",
    "failure": r"fail|fails|failed|failing|failures?",
    "crash": r"panicked|segmentation fault|segfault|segv|core dumped|sigsegv|sigabrt|sigkill|abort(?:ed|ing)?|killed"
    r"|crash(?:ed)?|out of memory|stack overflow|uncaught|unhandled|deadlock|traceback|backtrace|stack ?trace"
    r"|caused by|terminated|data race",
    "timeout": r"timed out|timeout(?= of|:| after| exceeded)|exceeded|exceeds|no output has been|stalled|cancell?ed",
    "absence": r"not found|no such|cannot|can't|could ?not|couldn't|unable to|does ?not|doesn't|did not|didn't"
    r"|not (?:defined|installed|available|supported|recognized|permitted|allowed|exist|match|be|a)"
    r"|undefined|undeclared|unresolved|missing|unknown|unrecognized|unavailable|unsupported|no matching|no module",
    "refusal": r"denied|refused|rejected|forbidden|unauthorized|invalid|illegal|unexpected(?:ly)?|incompatible"
    r"|conflicts?|mismatch(?:ed)?|incorrect|wrong|broken|corrupt(?:ed)?|malformed|violations?|differs?",
    "assertion": r"assert(?:ion|ing)?|assert(?=[._(]|equal|true|that)\w{0,12}|expect(?:ed|ing|s)?|actual|received(?=:)"
    r"|but (?:got|was|found|is)|got: {0,8}|want(?:ed)?(?=:)|left(?=:)|right(?=:)",
    "advice": r"should|must|please|did you mean|unused|requires?|required|would (?:reformat|be)",
    "warning": r"warn|warnings?|deprecat(?:ed|ion)",
    "retry": r"retry(?:ing)?|trying again|ignor(?:ed|ing)|skip(?:ped|ping)?|optional",
}
"""Whole words in any case. Each alternative opens with four literal characters, by which it is found."""

OPENINGS = {
    "prompt": r"(?<=\n)\$ ",
    "marker": r"travis_(?:time|fold):|section_(?:start|end):|\[command\]|##\[(?:endgroup|debug)|Done\. Your build ",
    "clean_up": r"Post job cleanup",
    "frame": r"at [^\n:(]{0,300}+[:(]|File \"|from \S{1,300}:\d|#\d{1,3} {1,4}(?:0x|/|\./)|# \.?/"
    r"|\d{1,3}: +(?:0x|\S{1,80}::)"
    r"|\.\.\. \d{1,4} more",
    "cross": r"✗|✘|✖|✕|×|❌|●|⨯|not ok\b|\[-\]|--- FAIL|E {2}|E: |_{3,200}+ \S|\d{1,3}\) \S",
    "tick": r"✓|✔|√|ok\b|\[\+\]|\.{4}",
    "pointer": r"(?=[-|\d~^>])(?:[|\d ]{0,80}+[~-]{0,200}+\^|>? ?\d{1,6} {0,4}\||--> |> {2})",
    "diff": r"[-+](?![-+]{3})|@@ |diff ",
    "progress": r"(?:\[\w{4,5}\] )?(?:Download|Install|Compil|Fetch|Collect|Unpack|Setting up|Get:|Prepar|Select|Using"
    r"|Building|Resolving|Requirement|remote:|Receiving|checking|Checking|Copying|copying|Creating|creating|Removing)",
}
"""What a line opens with, after its indentation. The first that matches counts."""

MARKS = {
    "exception": (r"E(?<=\w\wE)(?:rror(?:: |:?\n| \(| \[)|xception(?:: |:?\n| \(| :))",),
    "location": (
        r":(?= ?\d)(?:(?<=\.[a-z]:)|(?<=\.[a-z]{2}:)|(?<=\.[a-z]{3}:)|(?<=\.[a-z]{4}:)|(?<=\.[a-z]{5}:))",
        r"\(\d{1,6},\d{1,4}\): ",
        r"line(?<= line) \d",
    ),
    "annotation": (r"##\[error\]",),
    "verdict": (
        r'" (?:failed and )?exited with [1-9]\d{0,2}(?:\.\n| during )',
        r"##\[error\](?:Process completed|The operation was|The process '|\w{1,20} exited with)",
        r"ERROR: (?:Job failed|script returned exit code)",
    ),
    "passing": (r"\.\. (?:ok|OK)\b", r"OK(?<=  OK)\b", r"\[ {0,8}OK {0,8}\]", r"PASS(?:ED)?\b"),
    "script": (r"##\[group\]Run ",),
    "script_end": (r"##\[endgroup\]",),
}
"""Anywhere in a line, in this case. Each opens with a literal, which the regex engine finds quickly."""

# Quick checks, for text that is too long to scan for signals.

FAILURE_STEMS = (b"error", b"fail", b"fatal", b"panic", b"exception", b"traceback")
"""In lower case. They find the stretches of a very large log that are worth ranking."""

FAILURE_LABELS = (
    *(b"ERROR", b"FAIL", b"FATAL", b"Traceback"),
    *(b"Error: ", b"Exception: ", b"error: ", b"fatal: ", b"panic: "),
)
"""In this case. They find the part of a very long line to keep."""

# What tells a log from a document.

CLOSING_LINE = (
    rb"[^\"'`<(\n]{0,120}?(?:(?i:\bexit(?:ed)?(?: with)?(?:[ _](?:code|status))?:? [1-9]\d{0,2}\W{0,2}$(?<!^exit \d))"
    rb"|\b[1-9]\d{0,6} (?:tests? )?(?:failed|failing|failures?|errors?|problems?)"
    rb"(?:[,;]| in \d| \(| generated|\W{0,2}$)"
    rb"|\bBUILD FAIL|\] Error \d|\b(?:Failures|Errors|Failed): [1-9]\d{0,6}[,.])"
    rb"|[\w.]{1,80}(?:Error|Exception): |FAIL(?:ED)?\b|(?:error|fatal): |npm (?:ERR!|error) |##\[error\]"
    rb"|(?:Segmentation fault|Aborted|Killed|Terminated)(?: \(core dumped\))?$|curl: \(\d"
    rb"|[\w./-]{1,40}: .{0,200}(?:command not found|Permission denied|No such file or directory)$"
)
"""How a failed run ends. No quotation mark may come before it, so that code which prints one is still code."""

LOG_LINE = (
    rb"\S{1,300}?[:(]\d{1,6}[:,)\d]{0,8} (?:fatal )?(?:error|warning)\b"
    rb"|Traceback \(most|E {3}|(?:--- )?FAIL|error\[|\[?(?:ERROR|WARN|INFO|DEBUG)[\]: ]|\[?\d\d:\d\d:\d\d"
    rb"|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,+Z]{0,20}+\]? |\s{1,8}at \S{1,300}(?: \(|\(|:\d)"
)
"""How a line of a log opens: with a level, a time, a diagnostic or a stack frame."""

FAILURE_LINE = (
    rb"\n(?:Traceback \(most recent call last\):\n|(?:ERROR|FATAL|FAILED|FAIL|panic:|\[ERROR\]):? [^\s=]"
    rb"|[\w./-]{1,200}+(?::\d{1,6}(?::\d{1,4})?: (?:fatal )?error|: error: \S)"
    rb"|not ok \d|# fail +[1-9]|--- FAIL: |error\[\w|npm (?:ERR!|error) |thread '[^\n]{1,300}? panicked at "
    rb"|Exception in thread |[\w.]{1,80}+(?:(?<=\wError)|(?<=\wException)): \S"
    rb"|(?:Failures:|FAILURES!|Failed tests:)\n|\d{1,7} \w{1,12}, [1-9]\d{0,6} (?:failures?|errors?)\b)"
)
"""A failure reported at the very start of a line, with the line feed before it."""

# Failures in JSON.

ERROR_KEYS = ("error", "errors", "exception", "failure", "failures")
"""Keys whose value reports a failure unless it is empty."""

SUCCESS_KEYS = ("ok", "success", "passed", "healthy")
"""Keys whose value reports a failure if it is false."""

STATUS_KEYS = ("status", "state", "phase", "result", "outcome", "conclusion", "level", "severity", "action")
"""Keys whose value reports a failure if it is one of `FAILED_STATUSES`."""

FAILED_STATUSES = ("fail", "failed", "failure", "failing", "error", "errored", "fatal", "critical", "unhealthy")

FAILED_ITEM = r"ERROR|FAIL|FATAL|[Ee]rror:|Exception\b"
"""A string in an array that reports a failure."""

# What names a record and what is wrong with it, in any kind of table or tree.

NAMING_KEYS = ("name", "title", "id", "key", "number", "path", "version")

FAILED_VALUE = (
    r"(?i:fail|error|crash|fatal|critical|unhealthy|backoff|denied|timed?.?out|killed|evicted|not.?ready|exception|alert)"
    r"|(?:^|=)5\d\d$"
)
"""Found in a value or a field's name. It counts only where most records lack it."""
