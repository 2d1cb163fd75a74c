"""Reads how many effects of each destination are in each state, without reading the effects.

The counts are in the table `tallies`. Triggers on `standings` and `successes` update it, so no
statement can leave it out of date. Effects that have had no outcome yet are not counted.
"""

# `tallies` counts failed `once` calls under this state. They need no operator, so they pile up.
REJECTED_CALL = "rejected call"

TOTALS = """(SELECT destination AS name, state AS counted_as, CAST(sum(effects) AS bigint) AS total
    FROM {tallies} GROUP BY destination, state HAVING sum(effects) <> 0) AS totals"""


def standings_where(condition: str) -> str:
    """Return a FROM clause for the rows of `standings`, as `s`, that are in the chosen states.

    `condition` is SQL that chooses destinations by `name` and states by `counted_as`, which are
    columns of `TOTALS`. An index finds the matching rows. Succeeded effects are never included.
    """
    return f"""(
        SELECT DISTINCT name, replace(counted_as, '{REJECTED_CALL}', 'failed') AS wanted_state
        FROM {TOTALS} WHERE {condition}
    ) AS chosen {{probe: {{standings}} s;
        s.state <> 'succeeded' AND s.state = wanted_state AND s.destination = chosen.name}}"""
