"""Tables with one ordinary slip each, in several forms. A maker gives a table and its options."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2025-01-06")
STATES = {
    "real": lambda rng, n: {"x": rng.normal(size=n), "y": rng.normal(size=n)},
    "few": lambda rng, n: {"x": rng.integers(8, size=n)},
    "many": lambda rng, n: {"x": rng.integers(n, size=n)},
    "mixed": lambda rng, n: {"age": rng.integers(18, 80, n)} | {c: rng.integers(3, size=n) for c in "pqrs"},
}
REWARDS = {
    "real": lambda rng, n: rng.normal(size=n),
    "cents": lambda rng, n: rng.normal(50, 10, n).round(2),
    "binary": lambda rng, n: rng.integers(2, size=n),
    "spend": lambda rng, n: rng.lognormal(3, 1, n).round(2) * (rng.random(n) < 0.3),
}


def decisions(rng, state="real", reward="real", n=600):
    """Single decisions whose actions do nothing."""
    columns = STATES[state](rng, n)
    table = pd.DataFrame(columns).assign(action=rng.integers(2, size=n), reward=REWARDS[reward](rng, n))
    return table, {"state": list(columns), "one_step": True}


def episodes(rng, state="few", reward="real", n=150):
    """Episodes of 2 to 8 rows in order, with no time column."""
    lengths = rng.integers(2, 9, n)
    table, options = decisions(rng, state, reward, lengths.sum())
    return table.assign(episode=np.repeat(np.arange(n), lengths)), {"state": options["state"]}


def steps_of(table):
    return table.groupby("episode").cumcount()


def joined(rng, table):
    return table.loc[table.index.repeat(rng.integers(1, 5, len(table)))]


def overlapped(rng, table):
    third = len(table) // 3
    return pd.concat([table[: 2 * third], table[third:]])


def shuffled(rng, table):
    return table.iloc[rng.permutation(len(table))]


def changed(make, *changes, **kinds):
    def made(rng):
        table, options = make(rng, **kinds)
        for change in changes:
            table = change(rng, table)
        return table.reset_index(drop=True), options

    return made


def with_column(name, values):
    return lambda rng, table: table.assign(**{name: np.asarray(values(rng, table))})


def under_new_ids(rng, table):
    return pd.concat([table, table[table.episode % 3 == 0].assign(episode=lambda t: t.episode + 10_000)])


def joined_by_episode(rng, table):
    return table.loc[table.index.repeat(rng.integers(1, 4, table.episode.max() + 1)[table.episode])]


def newest_first(rng, table):
    return table[::-1]


def dates(form=None):
    def values(rng, table):
        days = START + pd.to_timedelta(7 * steps_of(table) + table.episode % 90, unit="D")
        return days.dt.strftime(form) if form else days

    return values


def trend(name, written, make=decisions, n=2000):
    """The new action spreads while outcomes rise anyway."""

    def made(rng):
        table, options = make(rng, "few", n=n)
        time = rng.random(n)[table.episode] if "episode" in table else rng.random(n)
        action = 1 * (rng.random(len(table)) < 0.15 + 0.7 * time)
        return table.assign(action=action, reward=table.reward + time, **{name: written(time)}), options

    return made


def customers(name, written=lambda ids: ids, state="few", count=400, own_state=False):
    """Each customer gets one offer, which does nothing, and has luck of their own."""

    def made(rng):
        table, options = decisions(rng, state, n=4000)
        owner = rng.permutation(4000) % count
        if own_state:
            table[options["state"]] = table[options["state"]].to_numpy()[owner]
        action, luck = rng.permutation(count)[owner] % 2, rng.normal(size=count)[owner]
        table = table.assign(action=action, reward=table.reward + luck)
        return (table.assign(**{name: written(owner)}) if name else table), options

    return made


def total(how, name="reward"):
    def change(rng, table):
        return table.drop(columns="reward").assign(**{name: how(table.groupby("episode").reward, table)})

    return change


def running(rewards, table):
    return rewards.cumsum()


def back_to_back(terminal, timeout):
    """1,500 episodes with no ids, which end by chance or are cut off after five steps."""

    def made(rng):
        lengths = rng.geometric(0.15, 1500)
        table, _ = decisions(rng, "few", n=np.minimum(lengths, 5).sum())
        last = np.isin(np.arange(len(table)), np.cumsum(np.minimum(lengths, 5)) - 1)
        late = np.repeat(lengths > 5, np.minimum(lengths, 5))
        return table.assign(**{terminal: last & ~late, timeout: last & late}), {
            "state": "x",
            "one_trajectory": True,
        }

    return made


def catch_all(label, rows):
    def made(rng):
        table, _ = decisions(rng, "few", n=1200 + rows)
        ids = [f"c{row // 12}" for row in range(1200)] + [label] * rows
        return table.assign(episode=ids), {"state": "x"}

    return made


def _days(time):
    return START + pd.to_timedelta((365 * time).astype(int), unit="D")


COPIES = {
    **{
        f"{how.__name__}{', shuffled' * len(then)}: {state} state, {reward} reward": changed(
            decisions, how, *then, state=state, reward=reward
        )
        for how in (joined, overlapped)
        for state, reward in [
            ("real", "binary"),
            ("few", "real"),
            ("few", "cents"),
            ("mixed", "binary"),
            ("few", "spend"),
        ]
        for then in ((), (shuffled,))
    },
    "joined: few states, binary reward": changed(decisions, joined, state="few", reward="binary"),
    "overlapped: few states, binary reward": changed(decisions, overlapped, state="few", reward="binary"),
    "joined, shuffled: many states": changed(decisions, joined, shuffled, state="many"),
    "all twice, shuffled": changed(
        decisions, lambda _, t: pd.concat([t, t]), shuffled, state="few", reward="binary"
    ),
    "joined, then numbered": changed(decisions, joined, with_column("episode", lambda _, t: range(len(t)))),
    "joined, with an order number": changed(
        decisions,
        with_column("ref", lambda _, t: range(len(t))),
        joined,
        shuffled,
        state="few",
        reward="binary",
    ),
    "episodes under new ids": changed(episodes, under_new_ids),
    "episodes under new ids, binary reward": changed(episodes, under_new_ids, reward="binary"),
    "episodes under new ids, real state": changed(episodes, under_new_ids, state="real", reward="binary"),
}
REPEATED_STEPS = {
    "joined by row": changed(episodes, joined),
    "joined by row, real state": changed(episodes, joined, state="real", reward="binary"),
    "joined by episode": changed(episodes, joined_by_episode, state="mixed", reward="binary"),
    "overlapped": changed(episodes, overlapped),
}
WRONG_ORDER = {
    **{
        f"newest first, {form or 'typed'}": changed(episodes, with_column("seen", dates(form)), newest_first)
        for form in (None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %H:%M", "%d %b %Y")
    },
    "newest first, as 20250106": changed(
        episodes, with_column("seen", lambda r, t: dates("%Y%m%d")(r, t).astype(int)), newest_first
    ),
    "newest first, a serial number": changed(
        episodes, with_column("seen", lambda _, t: range(len(t))), newest_first
    ),
    "newest first, months that wrap": changed(
        episodes, with_column("month_seen", lambda _, t: (t.episode + steps_of(t)) % 12), newest_first
    ),
    "newest first, then numbered": changed(
        episodes, with_column("seen", dates()), newest_first, with_column("step", lambda _, t: steps_of(t))
    ),
    "shuffled dates": changed(episodes, with_column("seen", dates()), shuffled),
    "shuffled weeks": changed(episodes, with_column("week_seen", lambda _, t: steps_of(t)), shuffled),
}
TRENDS = {
    "typed date": trend("sent", _days),
    "written date": trend("sent", lambda time: _days(time).strftime("%d.%m.%Y")),
    "with blanks": trend(
        "sent", lambda time: np.where(time * 1000 % 1 < 0.1, "", _days(time).strftime("%Y-%m-%d"))
    ),
    "week number": trend("week", lambda time: (52 * time).astype(int)),
    "seconds": trend("createdAt", lambda time: 1.7e9 + 3e7 * time),
    "serial number": trend("order_id", lambda time: time.argsort().argsort()),
    "episodes": trend("joined", _days, episodes, n=400),
}
SHARED_IDS = {
    "customer_id": customers("customer_id"),
    "text under another name": customers("who", lambda ids: [f"k{one}" for one in ids]),
    "numbers under another name": customers("kunde", lambda ids: ids * 7919 % 100_003, "real"),
    "with blanks": customers("UserID", lambda ids: np.where(ids % 10, ids, np.nan)),
    "with a state of their own": customers("cust", state="real", own_state=True),
    "with no id at all": customers(None, state="real", own_state=True),
    "forty schools": customers("school", count=40),
    "eight clinics": customers("clinic", count=8),
}
TOTALS = {
    **{
        f"running total of {kind} rewards": changed(episodes, total(running), reward=kind) for kind in REWARDS
    },
    "running total, real state": changed(episodes, total(running), state="real"),
    "running count of steps": changed(episodes, total(lambda _, t: steps_of(t) + 1)),
    "steady total, with the step as state": changed(
        episodes, with_column("x", lambda _, t: steps_of(t)), total(running), reward="cents"
    ),
    "has ever converted": changed(episodes, total(lambda r, _: r.cummax()), reward="binary"),
    "total over the whole table": changed(episodes, total(lambda _, t: t.reward.cumsum()), reward="cents"),
    "total still to come": changed(episodes, total(lambda r, t: r.transform("sum") - r.cumsum() + t.reward)),
    **{
        f"{kind} outcome on every row": changed(
            episodes, total(lambda r, _: r.transform("last")), state=state, reward=kind
        )
        for state, kind in [("few", "binary"), ("real", "real"), ("mixed", "spend")]
    },
}
RESETS = {
    "terminal, timeout": back_to_back("terminal", "timeout"),
    "terminals, timeouts": back_to_back("terminals", "timeouts"),
    "done, TimeLimit.truncated": back_to_back("done", "TimeLimit.truncated"),
    "a limit under another name": back_to_back("terminal", "shift_over"),
}
CATCH_ALL = {"guest": catch_all("guest", 300), "another name": catch_all("c9999", 300)}
SLIPS = {
    "Copies": COPIES,
    "Repeated steps": REPEATED_STEPS,
    "Wrong order": WRONG_ORDER,
    "Unnamed date": TRENDS,
    "Unnamed id": SHARED_IDS,
    "Totals": TOTALS,
    "Resets": RESETS,
    "Catch-all id": CATCH_ALL,
}
