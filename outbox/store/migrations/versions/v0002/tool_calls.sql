-- Lets a tool call find an equal, earlier one in its conversation: see outbox/store/idempotency/tool_calls.py.
-- `job` and `number` are the call's place. `first_turn` and `first_call` are the position of the
-- call whose effect stands for it: its own, unless it repeats an earlier one.
-- `intent` is set while the model has not been told how the call ended, and never for a repeat.
CREATE TABLE {tool_calls} (
    job <uuid> NOT NULL,
    number integer NOT NULL,
    first_turn integer NOT NULL,
    first_call integer NOT NULL,
    intent <uuid>,
    PRIMARY KEY (job, number)
);
-- Unique, so that two turns that race to make an equal call cannot both be first.
CREATE UNIQUE INDEX [tool_calls_unanswered] ON {tool_calls} (intent, first_call)
    WHERE intent IS NOT NULL;
