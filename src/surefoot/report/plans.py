"""What `collect`, `inspect`, `improve` and `explore` found, as text."""

from typing import Any

from surefoot.diagnostics.overlap import THIN
from surefoot.report.text import label, number, paragraph, sections, table
from surefoot.report.wording import Result, columns, interval_cells

SHOWN_PAIRS = 8
HEADLINES = {
    "certified": "CERTIFIED ALREADY: fit proves a gain on this log, so the verdict needs no more episodes.",
    "likely": "LIKELY ALREADY: fit shows a gain on this log.",
    "no gain": "NO GAIN IN SIGHT: the actions have been well tried, and none seems to beat today's practice.",
    "unclear": "UNCLEAR: no gain shows yet, but the log is too thin to rule one out.",
    "blocked": "BLOCKED: a check failed, and more episodes of the same kind would not mend it. See below.",
}

SHOWN_ACTIONS = 5


def collection_text(plan: Result) -> str:
    warnings = "\n".join(paragraph(warning, "Warning: ") for warning in plan["warnings"])
    gathering = [_steps(plan), _pairs(plan["pairs"])] if any(plan["arms"].values()) else []
    why = plan["why_no_guarantee"] if gathering else None
    proof = paragraph(f"The plan aims at the verdict likely. A proof is out of reach: {why}.") if why else ""
    return sections([paragraph(_headline(plan)), _evidence(plan), *gathering, proof, warnings])


def _headline(plan: Result) -> str:
    outlook, forecast = plan["outlook"], plan["forecast"]
    episodes = forecast and forecast["episodes"]
    if outlook == "likely" and episodes:
        again = f"A trial of about {episodes:,} new episodes has an even chance of showing it again."
        return f"{HEADLINES[outlook]} {again}"
    if outlook == "unclear" and episodes:
        hope = f"If there is one, about {episodes:,} more episodes might show it as {plan['target']}."
        return f"{HEADLINES[outlook]} {hope}"
    if outlook != "promising":
        return HEADLINES[outlook]
    if episodes is None:
        return (
            "PROMISING: a gain shows, but no number of such episodes would prove it, as the proof assumes "
            "the worst after a cut-off. Follow episodes for longer, or narrow the --return-range."
        )
    return f"PROMISING: about {episodes:,} more episodes give an even chance of a {plan['target']} gain."


def _evidence(plan: Result) -> str:
    gain, forecast = plan["gain"], plan["forecast"]
    rows = []
    if gain:
        estimate, spread = interval_cells(gain, gain["high"] - gain["low"])
        rows.append(["Gain for each episode", f"{estimate} (80% range {spread}); a guide, not a claim"])
    if forecast and forecast["episodes"]:
        rows.append(["Episodes needed", f"{_count(forecast['low'])} to {_count(forecast['high'])}"])
    if forecast and forecast["as_today"]:
        rows.append(
            ["Or with no plan", f"roughly {forecast['as_today']:,} more of today's practice, unmarked"]
        )
    if (thin := plan["thin_share"]) is not None:
        rows.append([f"Tried under {THIN} times", f"{thin:.0%} of the allowed state and action pairs"])
    return table(rows) if rows else ""


def _steps(plan: Result) -> str:
    (arm, trials), (usual, usuals) = plan["arms"].items()
    follow = f"{trials:,} episodes that follow the logging policy"
    mark = f'Add them to the log with "{arm}"'
    if usuals:
        follow += f" and {usuals:,} that follow today's practice, side by side and assigned at random"
        mark += f' or "{usual}"'
    steps = [
        f"Gather {follow}.",
        f"{mark} in a column {label(plan['arm_column'])}, blank for the oldest rows.",
    ]
    if plan["epsilon"]:
        steps[0] += f" The policy picks at random in {plan['epsilon']:.0%} of its decisions:"
    elif plan["aim"] == "explore":
        steps[0] += " The policy tries actions that little is known of:"
    steps[0] += " rule out the unsafe actions with --forbidden." * (plan["aim"] == "explore")
    if plan["propensity_column"]:
        steps[1] += " Record each action's chance within its own arm, as `act --with-propensity` gives it."
    fitting = "Run fit once, when they are all in."
    if plan["epsilon"]:
        steps.append(f"{fitting} If no gain shows, run collect again.")
    else:
        steps.append("Run collect again." if plan["aim"] == "explore" else fitting)
    return "\n".join(paragraph(step, f"{number}. ") for number, step in enumerate(steps, 1))


def _pairs(pairs: list[Result]) -> str:
    rows = [
        [label(pair["state"]), label(pair["action"]), f"{pair['logged_rows']:,}", f"{pair['planned_rows']:,}"]
        for pair in pairs[:SHOWN_PAIRS]
    ]
    return table([["State", "Action to try", "Rows now", "Rows to add"], *rows]) if rows else ""


def _count(episodes: int | None) -> str:
    return "no limit" if episodes is None else f"{episodes:,}"


def inspection_text(found: Result) -> str:
    lengths, endings, coverage, logged = (found[key] for key in ("lengths", "endings", "coverage", "logged"))
    common = sorted(coverage["actions"].items(), key=lambda item: -item[1])
    shares = [f"{label(action)} ({rows / found['rows']:.0%})" for action, rows in common[:SHOWN_ACTIONS]]
    clock = f"; the clock ends them after {endings['clock']:,} steps" if endings["clock"] else ""
    value = "needs --gamma or --horizon"
    if logged:
        value = "{} ({})".format(*interval_cells(logged, logged["high"] - logged["low"]))
    rows = [
        ["Episodes", f"{found['episodes']:,}, in {found['rows']:,} rows"],
        [
            "Length",
            f"{lengths['least']:,.0f} to {lengths['most']:,.0f} steps, median {lengths['median']:,.0f}",
        ],
        ["Endings", f"{endings['ended']:,} ended, {endings['cut_off']:,} cut off{clock}"],
        ["Rewards", f"{found['rewards']['least']:g} to {found['rewards']['most']:g}"],
        ["Logged value", value],
        ["States", f"{coverage['states']:,}"],
        ["Actions", f"{len(common):,}: {', '.join(shares)}{', …' * (len(common) > SHOWN_ACTIONS)}"],
        [
            "Coverage",
            f"{coverage['pairs_seen']:,} of {coverage['states'] * len(common):,} state and action pairs "
            f"seen, {coverage['pairs_thin']:,} of them under {THIN} times",
        ],
        [
            "Effective size",
            f"{coverage['effective_rows']:,.0f} rows, for judging an even choice among logged actions",
        ],
    ]
    messages = [check["message"] for check in found["checks"].values()]
    checks = [
        paragraph(check["message"], f"  {name:<9}{check['status']:<10}")
        for name, check in found["checks"].items()
    ]
    others = [paragraph(warning, "Warning: ") for warning in found["warnings"] if warning not in messages]
    return sections(
        [table(rows), paragraph(columns(found["roles"])), "\n".join(["Checks", *checks]), "\n".join(others)]
    )


def improvement_text(result: dict[str, Any]) -> str:
    first, last = result["exploring"].values()
    start = f"a log of {result['logged_rows']:,} rows" if result["logged_rows"] else "nothing"
    story = f"Gathered {_size(result)} by {result['method']}, from {start}."
    if result["resumed_episodes"]:
        story += f" The first {result['resumed_episodes']:,} are from an earlier run."
    policy, scale = result["policy"], max(abs(first), abs(last)) / 10
    if policy and policy["low"] is not None:
        scale = policy["high"] - policy["low"]
    rows = [
        ["While exploring, first tenth", number(first, scale)],
        ["While exploring, last tenth", number(last, scale)],
    ]
    advice = "The final policy has not been measured: --check N runs it for N more episodes."
    if policy:
        spread, advice = "the same in each", "A rarer outcome may have been missed, so there is no interval."
        if policy["low"] is not None:
            low, high = number(policy["low"], scale), number(policy["high"], scale)
            spread, advice = f"{100 * (1 - result['delta']):g}% interval {low} to {high}", ""
        measured = f"{number(policy['estimate'], scale)} ({spread})"
        rows.append([f"Final policy, {policy['episodes']:,} new episodes", measured])
    return sections([paragraph(story), f"Mean return with gamma {result['gamma']:g}\n{table(rows)}", advice])


def experiment_text(result: dict[str, Any]) -> str:
    return paragraph(
        f"Planned the next {result['next_episodes']:,} episodes by {result['method']}, from {_size(result)}. "
        "The exploring policy tries actions that may be bad, and nothing is claimed for it. "
        "Draw its actions with `surefoot act`, then run this again with the new rows as one more batch."
    )


def _size(result: dict[str, Any]) -> str:
    episodes, rows = result["episodes"], result["rows"]
    return f"{episodes:,} episode{'s' * (episodes != 1)} ({rows:,} row{'s' * (rows != 1)})"
