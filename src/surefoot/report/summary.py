"""A result on one screen, for someone who knows no reinforcement learning."""

from typing import Any

from surefoot.ope.estimators import NAMES
from surefoot.report.text import label, number, paragraph, sections, table

Result = dict[str, Any]
SHOWN_CHANGES = 4
VERDICTS = {
    "certified": "CERTIFIED: the policy beats today's practice, by a proof that holds at this sample size.",
    "likely": "LIKELY: the policy seems to beat today's practice, but there is no proof yet.",
    "unproven": "UNPROVEN: this log does not show that the policy beats today's practice.",
    "worse": "WORSE: the policy seems to do worse than today's practice. Do not adopt it.",
}


def summary_text(result: Result) -> str:
    rules = result.get("training", {}).get("rules")
    advice = [_changes(result["changes"]), f"Its rules:\n{rules_text(rules)}" if rules else ""]
    return sections([VERDICTS[result["verdict"]], _values(result), *advice, _caveats(result)])


def rules_text(rules: str) -> str:
    return "\n".join("  " + "".join(map(label, line)) for line in rules.split("\n"))


def ranking_text(ranking: Result) -> str:
    results = ranking["ranking"]
    first, scale = results[0], scale_of(results[0])
    rows = [["Policy", "Verdict", "Value", "Range", "At least"]]
    rows.append(["today's practice", "", *interval_cells(first["logged"], scale), ""])
    for result in results:
        value = result["policy"] or {"guarantee": None}
        cells = interval_cells(value, scale) if result["policy"] else ["not judged", ""]
        floor = "" if value["guarantee"] is None else number(value["guarantee"], scale)
        rows.append([label(result["name"]), result["verdict"], *cells, floor])
    heading = f"Ranked by each range's low end. They hold together with {confidence_of(first)} confidence."
    merged = {
        name: list(dict.fromkeys(text for r in results for text in r[name]))
        for name in ("warnings", "assumptions")
    }
    return sections([heading, table(rows), _caveats(merged)])


def interval_cells(interval: Result, scale: float) -> list[str]:
    return [
        number(interval["estimate"], scale),
        f"{number(interval['low'], scale)} to {number(interval['high'], scale)}",
    ]


def _values(result: Result) -> str:
    policy, scale = result["policy"], scale_of(result)
    total = "Total" if result["settings"]["gamma"] == 1 else "Discounted"
    rows = [[f"{total} reward of an episode", "Estimate", f"{confidence_of(result)} range"]]
    rows.append(["today's practice", *interval_cells(result["logged"], scale)])
    counted = f"{result['episodes']:,} episode{'s' * (result['episodes'] != 1)}, {result['rows']:,} rows"
    if policy is None:
        notes = [f"{counted}. None was free to judge the policy, so its value is not known."]
    else:
        rows += [
            ["the policy", *interval_cells(policy, scale)],
            ["gain", *interval_cells(result["gain"], scale)],
        ]
        rows += [
            [f"  by {NAMES[name]}", *interval_cells(found, scale)]
            for name, found in result["estimators"].items()
        ]
        notes = [
            f"No guarantee: {result['why_no_guarantee']}."
            if policy["guarantee"] is None
            else f"Guarantee: the policy is worth at least {number(policy['guarantee'], scale)}.",
            f"Of {counted}, {result['judged_on']:,} that it did not learn from judged it.",
        ]
    if (bound := result.get("training", {}).get("lower_bound")) is not None:
        notes.append(f"Pessimism's own lower bound is {number(bound, scale)}.")
    if fitted := result.get("training", {}).get("function_class"):
        notes.append(f"Learned by fitted Q-iteration ({fitted}).")
    return table(rows) + "\n" + paragraph(" ".join(notes))


def _changes(changes: Result) -> str:
    opening = f"The policy would change {changes['share']:.0%} of the logged decisions"
    if not changes["largest"]:
        return f"{opening}; in each {changes['unit']} it advises the usual action."
    rows = [["Where", "Usual today", "Advised", "Decisions changed"]]
    rows += [
        [
            label(c["state"]),
            f"{label(c['usual'])} ({c['usual_share']:.0%})",
            label(c["advised"]),
            f"{c['rows']:,}",
        ]
        for c in changes["largest"][:SHOWN_CHANGES]
    ]
    states = f"{changes['states']:,} {changes['unit']}{'s' * (changes['states'] != 1)}"
    return f"{opening}, and the usual action in {states}:\n{table(rows)}"


def _caveats(result: Result) -> str:
    assumed = list(result["assumptions"])
    if strength := result.get("confounding"):
        assumed.append(
            f"To erase the gain, a hidden cause would have to shift the odds of each decision "
            f"{strength:.3g}-fold."
        )
    lines = [paragraph(warning, "Warning: ") for warning in result["warnings"]]
    return "\n".join([*lines, paragraph("Assumed: " + " ".join(assumed))])


def scale_of(result: Result) -> float:
    return result["logged"]["high"] - result["logged"]["low"]


def confidence_of(result: Result) -> str:
    return f"{100 * (1 - result['settings']['delta']):g}%"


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
