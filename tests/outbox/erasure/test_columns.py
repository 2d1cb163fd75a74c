"""Every place that can store text is classified, so that no new one escapes erasure unnoticed.

If a test here fails, decide whether the new column or field can hold users' content. If it can,
have `outbox/store/delivery/content.py` remove it, encrypt it, and plant text in it in
`test_planted_text.py`. Then add it below.
"""

from msgspec import inspect

from outbox.model.effects import StoredOptions
from outbox.model.states import EffectStatus
from tests.support.marks import only_postgresql

ERASED = """
    effects: key ordering_key subject options payload
    standings: standing result
    successes: results
    events: detail
    evidence: result
    rejections: error
    revisions: revision
    handler_runs: error skipped
    backlog: ordering_key
    lines: ordering_key
    claims: ordering_keys
    jobs: key subject
    job_files: data location
    signals: subject value
"""
# Erased for the cursor of a job's step. Any other cursor is about no subject.
ERASED_WITH_A_STEP = """
    cursors: part source
    cursor_steps: position
    cursor_changes: change
"""
# The application or an operator chooses these, and docs/guides/erasure.md says that they stay.
KEPT = """
    effects: tenant fingerprint
    inbox: message
    erasures: reason
    pauses: reason
    receipts: reason
    restores: reason closed_because
"""
# Names from the settings or the code, digests, and our own bookkeeping.
NO_CONTENT = """
    *: destination state holder actor tenant
    agent_calls: call_id occurrence request arguments kind reference told
    bookmarks: log log_id ends
    claims: terms seqs
    clock_steps: resume_after
    cursor_runs: ending
    cursors: name position_schema
    destinations: name
    encryption_keys: id missed_by
    erasures: filters scope
    events: kind state_before state_after
    inbox: consumer
    installation: namespace site
    intake_floors: writers
    job_files: namespace
    job_waits: signal
    jobs: name
    marks: witness moved_to
    places: mismatch
    prune_mark: scope
    queue: ordering_key
    receipts: id action skipped
    relays: name destinations
    restores: closed_by detached_from
    revisions: id
    secrets: name value
    sign_outs: session
    signals: name
    successes: members outcomes
    targets: digest
    version: version_num
    waits: awaited_state
"""
ERASED_FIELDS = {"EffectStatus.error", "EffectStatus.lookup_note"}
ERASED_FIELDS |= {"StoredOptions.headers", "StoredOptions.params"}
FIELDS_WITH_NO_CONTENT = {"EffectStatus.raised", "Contract.target", "Contract.fence", "Wait.state"}


def columns_in(listing):
    lines = [line.replace(":", "").split() for line in listing.strip().splitlines()]
    return {(table, column) for table, *columns in lines for column in columns}


@only_postgresql
def test_every_column_that_can_hold_text_is_classified(app):
    rows = app.sql("""SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = 'outbox'
            AND data_type NOT IN ('bigint', 'integer', 'boolean', 'uuid', 'double precision')""")
    stored = set(map(tuple, rows))
    classified = set().union(*map(columns_in, (ERASED, ERASED_WITH_A_STEP, KEPT, NO_CONTENT)))
    new = sorted(each for each in stored - classified if ("*", each[1]) not in classified)
    assert not new, f"Classify these: {new}"
    assert {each for each in classified - stored if each[0] != "*"} == set()


def text_fields(kind, name=""):
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield from text_fields(field.type, f"{kind.cls.__name__}.{field.name}")
        case inspect.UnionType():
            for each in kind.types:
                yield from text_fields(each, name)
        case inspect.VarTupleType():
            yield from text_fields(kind.item_type, name)
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            pass
        case inspect.EnumType() | inspect.NoneType():
            pass
        case _:
            yield name


def test_every_field_of_stored_json_that_can_hold_text_is_classified():
    stored = inspect.multi_type_info([EffectStatus, StoredOptions])
    fields = {name for kind in stored for name in text_fields(kind)}
    assert fields == ERASED_FIELDS | FIELDS_WITH_NO_CONTENT
