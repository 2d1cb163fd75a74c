-- The calls that models made of `once_tool` tools: see idempotency/agents/repeats.py.
-- `scope` stands for one tool in one conversation, whose calls are numbered in order.
-- No column holds a user's text: `request` and `arguments` have only digests of it.
CREATE TABLE {agent_calls} (
    scope <uuid> NOT NULL,
    number integer NOT NULL,
    call_id text NOT NULL,
    occurrence text NOT NULL,
    request text NOT NULL,
    arguments text NOT NULL,
    kind text NOT NULL,
    reference text NOT NULL,
    told text,
    effect <uuid> NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (scope, number)
);
