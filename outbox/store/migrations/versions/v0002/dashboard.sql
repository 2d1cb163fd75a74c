-- One row for each confirmed action on many effects, so that a form that is sent twice acts once
-- and reports the same outcome. skipped is a JSON object of counts by reason.
CREATE TABLE {receipts} (
    id text PRIMARY KEY,
    action text NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    selected bigint NOT NULL,
    changed bigint NOT NULL,
    skipped text NOT NULL,
    updated_at bigint NOT NULL
);

-- Dashboard sessions that were signed out, kept until their cookies would have expired anyway.
CREATE TABLE {sign_outs} (
    session text PRIMARY KEY,
    expires_at bigint NOT NULL
);
