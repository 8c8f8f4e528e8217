"""Runs checks, and emits events about them. It knows nothing of pytest, of the terminal or of the report folder.

The data flows through these types:

    one case:   CaseResult, with its Observations     (made in the sandbox)
    all cases:  CheckStats                            (exploration.py chooses the cases, stats.py counts them)
    each bug:   FailureGroup, then Finding            (grouping/, findings.py)
    the check:  Check, inside an Event                (summary.py, events.py)

`check.run_check` runs one job, and `runs.run_in_this_process` runs a whole plan.
"""
