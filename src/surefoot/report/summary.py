"""A result as text, for someone who knows no reinforcement learning. The finding comes first."""

from surefoot.ope.estimators import NAMES
from surefoot.report import wording
from surefoot.report.text import label, number, paragraph, percent, sections, table
from surefoot.report.wording import Result, confidence_of, interval_cells, scale_of, width_of

MAX_SEGMENTS = 12


def summary_text(result: Result) -> str:
    return sections(
        [
            f"{result['verdict'].upper()}: {wording.meaning(result)}\n" + paragraph(wording.worth(result)),
            _finding(result),
            _values(result),
            _segments(result),
            _budgets(result),
            _policy(result),
            _caveats(result),
        ]
    )


def rules_text(rules: str) -> str:
    return "\n".join("  " + label(line, keep=" ") for line in rules.split("\n"))


def ranking_text(ranking: Result) -> str:
    results = ranking["ranking"]
    first, scale = results[0], scale_of(results[0])
    rows = [["Policy", "Verdict", "Value", "Range", wording.bound_word(first).capitalize()]]
    rows.append(["today's practice", "", *interval_cells(first["logged"], scale), ""])
    for result in results:
        value = result["policy"] or {"guarantee": None}
        cells = interval_cells(value, scale) if result["policy"] else ["not judged", ""]
        floor = "" if value["guarantee"] is None else number(value["guarantee"], scale)
        rows.append([label(result["name"]), result["verdict"], *cells, floor])
    heading = (
        f"Ranked by the worse end of each range. They hold together with {confidence_of(first)} confidence."
    )
    merged = {
        name: list(dict.fromkeys(text for r in results for text in r[name]))
        for name in ("warnings", "assumptions")
    }
    return sections([heading, table(rows), _caveats(first | merged | {"confounding": None})])


def _finding(result: Result) -> str:
    lines = [f"{wording.heading(result)}:"]
    for change in wording.leading(result["changes"]):
        advice, today = wording.advice(change, result), wording.today(change)
        lines.append(paragraph(f"{wording.whom(change)}: {advice}. {today}", "  - "))
    lines.append(paragraph(wording.extent(result["changes"]), "  "))
    return "\n".join([*lines, *map(paragraph, wording.riders(result))])


def _values(result: Result) -> str:
    policy, scale = result["policy"], scale_of(result)
    rows = [[wording.measure(result), "Estimate", f"{confidence_of(result)} range"]]
    rows.append(["today's practice", *interval_cells(result["logged"], scale)])
    notes = [wording.size_of(result)]
    if policy:
        rows.append(["the policy", *interval_cells(policy, scale)])
        rows += [
            [f"  by {NAMES[name]}", *interval_cells(found, scale)]
            for name, found in result["estimators"].items()
        ]
        notes += [wording.judging(result), wording.guarantee(result)]
    if cost := result.get("cost"):
        rows.append([wording.measure(result, "cost"), "", ""])
        sides = {"today's practice": cost["logged"], "the policy": cost["policy"]}
        rows += [
            [name, *interval_cells(found, width_of(cost["logged"]))] for name, found in sides.items() if found
        ]
    if (bound := result.get("training", {}).get("lower_bound")) is not None:
        notes.append(f"Pessimism's own bound is {number(bound, scale)}.")
    if fitted := result.get("training", {}).get("function_class"):
        notes.append(f"Learned by fitted Q-iteration ({fitted}).")
    return table(rows) + "\n" + paragraph(" ".join(notes))


def _segments(result: Result) -> str:
    if not (segments := result.get("segments")):
        return ""
    largest = sorted(segments, key=lambda segment: -segment["episodes"])[:MAX_SEGMENTS]
    rows = [["Segment", "Episodes", wording.gain_name(result), f"{confidence_of(result)} range, all at once"]]
    rows += [
        [label(each["where"]), f"{each['episodes']:,}", *_cells(each["gain"], result)]
        for each in segments
        if each in largest
    ]
    more = len(segments) - len(largest)
    return table(rows) + f"\n  --json has {more:,} smaller ones too." * bool(more)


def _budgets(result: Result) -> str:
    if not (curve := result.get("budget_curve")):
        return ""
    scale = wording.budget_scale(curve)
    rows = [["Budget", "Spent", wording.gain_name(result), f"{confidence_of(result)} range, all at once"]]
    rows += [
        [number(at["max_cost"], scale), number(at["cost"]["estimate"], scale), *_cells(at["gain"], result)]
        for at in curve
    ]
    return table(rows)


def _cells(gain: Result | None, result: Result) -> list[str]:
    return interval_cells(gain, scale_of(result)) if gain else ["not known", ""]


def _policy(result: Result) -> str:
    changes = result["changes"]
    if exact := result.get("training", {}).get("rules"):
        return f"Its rules:\n{rules_text(exact)}"
    if not changes["columns"] and len(changes["rules"]) == 1:
        return ""
    opening = paragraph(f"{wording.drivers(changes)} {wording.fidelity(changes)}".strip())
    told = sum(rule["share"] for rule in changes["rules"] if rule in wording.leading(changes))
    if len(changes["rules"]) == 1 or told >= wording.NEARLY_ALL:
        return opening
    rows = [["Where", "Decisions", *wording.headings(changes["rules"][0])]]
    rows += [
        [label(rule["state"]), percent(rule["share"]), *wording.cells(rule)] for rule in changes["rules"]
    ]
    return f"{opening}\n{table(rows)}"


def _caveats(result: Result) -> str:
    assumed = list(result["assumptions"])
    if strength := result.get("confounding"):
        assumed.append(
            f"To erase the gain, a hidden cause would have to shift the odds of each decision "
            f"{strength:.3g}-fold."
        )
    lines = [paragraph(warning, "Warning: ") for warning in result["warnings"]]
    return "\n".join(
        [*lines, paragraph(wording.columns(result["roles"])), paragraph("Assumed: " + " ".join(assumed))]
    )


def demo_text(result: Result) -> str:
    story = (
        "A simulated log: each month, a subscriber got a call, a discount or nothing. The reward is profit."
    )
    truth = {name: number(value, scale_of(result)) for name, value in result["truth"].items()}
    facts = (
        f"The truth, which only a simulator can tell: today's practice is worth {truth['logged']}, "
        f"the policy {truth['policy']}, and the best possible policy {truth['optimum']}."
    )
    return sections([paragraph(story), summary_text(result), paragraph(facts)])
