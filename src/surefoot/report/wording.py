"""The sentences that the summary and the report share, made from a result's plain data."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from surefoot.report.text import label, listing, number, percent, plural, signed

Result = dict[str, Any]

VERDICTS = {
    "certified": "the policy beats today's practice, by a proof that holds at this sample size.",
    "likely": "the policy seems to beat today's practice, but there is no proof yet.",
    "unproven": "this log does not show that the policy beats today's practice.",
    "worse": "the policy seems to do worse than today's practice. Do not adopt it.",
}
LEADING = 3
"""How many changes fit on a first screen."""
MIN_PART = 0.1
"""A change leads only if it is this large beside the largest."""
NEARLY_ALL = 0.9
"""Below this share, advice is said to be "mostly" an action."""
MAX_LOSERS = 3
MAX_GROWTH = 16
"""A gain that needs more than this many times the log is too near 0 to forecast from."""


def meaning(result: Result) -> str:
    """Of the verdict. Today's practice is no alternative where it breaks the budget."""
    limit, cost = result["settings"].get("max_cost"), result.get("cost")
    if result["verdict"] == "worse" and limit is not None and cost and cost["logged"]["low"] > limit:
        return "the policy seems worse than today's practice, which spends more than the budget allows."
    return VERDICTS[result["verdict"]]


def scale_of(result: Result) -> float:
    """The difference that figures must be able to show."""
    widths = [width_of(interval) for interval in (result["logged"], result["gain"]) if interval]
    return min((width for width in widths if width > 1e-3 * widths[0]), default=0.0)


def width_of(interval: Result) -> float:
    return interval["high"] - interval["low"]


def budget_scale(curve: list[Result]) -> float:
    budgets = sorted({point["max_cost"] for point in curve})
    return min((high - low for low, high in pairwise(budgets)), default=0.0)


def confidence_of(result: Result) -> str:
    return f"{100 * (1 - result['settings']['delta']):g}%"


def interval_cells(interval: Result, scale: float) -> list[str]:
    estimate, low, high = (number(interval[part], scale) for part in ("estimate", "low", "high"))
    return [estimate, f"{low} to {high}"]


def gain_text(gain: Result, scale: float) -> str:
    return "{} ({} to {})".format(*(signed(gain[part], scale) for part in ("estimate", "low", "high")))


def minimizes(result: Result) -> bool:
    return bool(result["settings"].get("minimize"))


def unit(result: Result) -> str:
    return (
        "decision"
        if result["rows"] == result["episodes"] and result["settings"]["horizon"] == 1
        else "episode"
    )


def measure(result: Result, role: str = "reward") -> str:
    name = label(result["roles"][role])
    if unit(result) == "decision":
        return f"Mean {name}"
    return f"{'Total' if result['settings']['gamma'] == 1 else 'Discounted'} {name} of an episode"


def gain_name(result: Result) -> str:
    return f"Fall in {label(result['roles']['reward'])}" if minimizes(result) else "Gain"


def heading(result: Result) -> str:
    return (
        "What to change" if result["verdict"] in ("certified", "likely") else "What the policy would change"
    )


def leading(changes: Result, most: int = LEADING) -> list[Result]:
    """The changes that touch most decisions. A rule that only restates practice is not one."""
    found = [
        change
        for change in changes["finding"]
        if change["rows"] and (change["amounts"] or change["agreement"] > change["advised_share"])
    ]
    found.sort(key=lambda change: -_size(change))
    return [change for change in found[:most] if _size(change) > MIN_PART * _size(found[0])]


def _size(change: Result) -> float:
    if amounts := change["amounts"]:
        return change["share"] * abs(amounts["advised"] - amounts["logged"])
    return change["rows"]


def whom(change: Result) -> str:
    if not change["state"]:
        return (
            "Everywhere"
            if change["amounts"] or not NEARLY_ALL <= change["agreement"] < 1
            else "Nearly everywhere"
        )
    return f"Where {label(change['state'])} ({percent(change['share'])} of decisions)"


def advice(change: Result, result: Result) -> str:
    action = label(result["roles"]["action"])
    if amounts := change["amounts"]:
        verb = "raise" if amounts["advised"] > amounts["logged"] else "lower"
        advised, logged = _means(amounts)
        return f"{verb} {action} from {logged} to {advised}, on average"
    mostly = "mostly " * (change["agreement"] < NEARLY_ALL)
    return f"{mostly}set {action} to {label(change['advised'])}"


def today(change: Result) -> str:
    if change["amounts"]:
        return ""
    if change["usual"] in (None, change["advised"]):
        return f"Today {percent(change['advised_share'])} get that."
    usual = f"{label(change['usual'])} ({percent(change['usual_share'])})"
    return f"Today {percent(change['advised_share'])} get that; the usual one is {usual}."


def _means(amounts: Result) -> list[str]:
    """To three digits, or as many more as tell the two apart."""
    advised, logged = amounts["advised"], amounts["logged"]
    size = max(abs(advised), abs(logged))
    scale = min(size / 10, max(10 * abs(advised - logged), size / 1000)) if advised != logged else size / 10
    return [number(advised, scale), number(logged, scale)]


def headings(change: Result) -> list[str]:
    return ["Mean advised", "Mean today"] if change["amounts"] else ["Advice", "Today"]


def cells(change: Result) -> list[str]:
    """The advice, and what is done today, as short as a table needs."""
    if amounts := change["amounts"]:
        return _means(amounts)
    share = f" ({percent(change['agreement'])})" * (change["agreement"] < NEARLY_ALL)
    if change["advised"] is None:
        return ["as today" + share, "unchanged"]
    return [label(change["advised"]) + share, f"{percent(change['advised_share'])} get it"]


def extent(changes: Result) -> str:
    """What the leading changes leave unsaid."""
    if not changes["share"]:
        return "Nothing: it does what is done today."
    share = f"{percent(changes['share'])} of the logged decisions"
    if not (shown := leading(changes)):
        return f"It would change {share}, but they fall in no few groups that can be named."
    if changes["finding_unit"] == "state" and changes["states"] > len(shown):
        return f"In all it would change {share}, chiefly in {plural(changes['states'], 'state')}."
    return f"In all it would change {share}."


def worth(result: Result) -> str:
    if not (gain := result["gain"]):
        why = result.get("why_no_estimate") or "no episode was free to judge it"
        return f"What the policy is worth is not known: {why.rstrip('.')}."
    scale, reward = scale_of(result), label(result["roles"]["reward"])
    # The change in the user's own column, which is against the gain if less is better.
    estimate, *ends = (gain[part] * (-1 if minimizes(result) else 1) for part in ("estimate", "low", "high"))
    each, within = f"for each {unit(result)}", f"{confidence_of(result)} range"
    if not any(ends):
        return f"The policy leaves {reward} as it is."
    if result["verdict"] == "unproven":
        low, high = (signed(end, scale) for end in sorted(ends))
        change = f"{signed(estimate, scale)} {each} ({within} {low} to {high})"
        doubt = "which could be nothing" if gain["low"] <= 0 <= gain["high"] else "but that cannot be trusted"
        return f"It is estimated to change {reward} by {change}, {doubt}."
    low, high = (number(end, scale) for end in sorted(end if estimate > 0 else -end for end in ends))
    size, before = number(abs(estimate), scale), number(result["logged"]["estimate"], scale)
    verb = "raises" if estimate > 0 else "lowers"
    return f"It {verb} {reward} by about {size} {each} ({within} {low} to {high}), from {before} today."


def riders(result: Result) -> Iterator[str]:
    """What a reader must know before acting on the gain."""
    if (cost := result.get("cost")) and cost["policy"]:
        scale, limit = width_of(cost["logged"]), result["settings"].get("max_cost")
        spent, before = (number(cost[side]["estimate"], scale) for side in ("policy", "logged"))
        budget = "" if limit is None else f" and a budget of {limit:,g}"
        name = label(result["roles"]["cost"])
        yield f"The policy costs {spent} in {name} for each {unit(result)}, against {before} today{budget}."
    if losers := [each for each in result.get("segments") or () if loses(each)]:
        losers.sort(key=lambda each: each["gain"]["high"])
        names = [label(each["where"]) for each in losers[:MAX_LOSERS]]
        names += [plural(len(losers) - MAX_LOSERS, "more segment")] * (len(losers) > MAX_LOSERS)
        yield f"The policy does worse than today for {listing(names)}."
    if said := _baseline(result):
        yield said


def loses(segment: Result) -> bool:
    return bool(segment["gain"]) and segment["gain"]["high"] < 0


def _baseline(result: Result) -> str:
    constant = result.get("best_constant")
    if not (constant and (lead := constant["gain"])):
        return ""
    always = f"always setting {label(result['roles']['action'])} to {label(constant['action'])}"
    figures = gain_text(lead, scale_of(result))
    rule, *others = result["changes"]["rules"]
    if not others and rule["agreement"] == 1 and rule["advised"] == constant["action"]:
        return "The policy is one action for everybody."
    if lead["low"] > 0:
        return f"The policy also beats the best one action for everybody, {always}, by {figures}."
    if lead["high"] > abs(result["gain"]["estimate"]) / (2 if result["verdict"] == "unproven" else 1):
        return f"The log cannot tell whether the policy beats one action for everybody, {always}."
    how = "better" if lead["high"] < 0 else "as well, as far as this log can tell"
    return f"One action for everybody does {how}: the policy's lead over {always} is {figures}."


def episodes_to_show(result: Result) -> float | None:
    """To two digits, the log's size at which the gain's range would just clear 0, if it narrows as 1/√n."""
    gain = result["gain"]
    if not (gain and gain["low"] < 0 < gain["estimate"]):
        return None
    times = (1 - gain["low"] / gain["estimate"]) ** 2
    return float(f"{times * result['episodes']:.2g}") if times <= MAX_GROWTH else None


def bound_word(result: Result) -> str:
    return "at most" if minimizes(result) else "at least"


def guarantee(result: Result) -> str:
    if (bound := result["policy"]["guarantee"]) is None:
        return f"No guarantee: {result['why_no_guarantee']}."
    return f"Guarantee: the policy's value is {bound_word(result)} {number(bound, scale_of(result))}."


def judging(result: Result) -> str:
    if result.get("judged_by") == "cross-fitting":
        return "The policy learned from them all; each was judged by a version of it that had not seen it."
    if result["judged_on"] == result["episodes"]:
        return "All of them judged the policy."
    return f"The policy was judged on {result['judged_on']:,} that it did not learn from."


def drivers(changes: Result) -> str:
    if not (found := changes["columns"]):
        return ""
    shares = [percent(column["share"]) for column in found]
    shares[0] += " of its variation"
    named = (f"{label(column['column'])} ({share})" for column, share in zip(found, shares))
    return f"The advice goes by {listing(named)}."


def fidelity(changes: Result) -> str:
    rules, share = changes["rules"], percent(changes["fidelity"])
    if rules[0]["amounts"]:
        if len(rules) == 1:
            return (
                "The advised amount is the same everywhere."
                if changes["fidelity"] == 1
                else "No few rules sum it up."
            )
        return f"{len(rules)} rules reproduce {share} of the variation in the advised amount."
    if len(rules) == 1:
        return f"One rule, always {cells(rules[0] | {'agreement': 1})[0]}, reproduces {share} of the advice."
    return f"{len(rules)} rules reproduce {share} of the advice."


def _short(name: str | float) -> str:
    return label(name) if isinstance(name, str) else f"{name:.4g}"


def size_of(result: Result) -> str:
    if unit(result) == "decision":
        return f"The log has {plural(result['rows'], 'decision')}."
    return f"The log has {plural(result['episodes'], 'episode')}, with {plural(result['rows'], 'decision')}."


def role_columns(roles: Result) -> dict[str, str]:
    return {
        role.replace("_", " "): ", ".join(map(label, name)) if isinstance(name, list) else _short(name)
        for role, name in roles.items()
    }


def columns(roles: Result) -> str:
    return "Columns: " + "; ".join(f"{role} = {name}" for role, name in role_columns(roles).items()) + "."
