BEGIN TRANSACTION;
CREATE TABLE outbox_agent_calls (
    scope text NOT NULL,
    number integer NOT NULL,
    call_id text NOT NULL,
    occurrence text NOT NULL,
    request text NOT NULL,
    arguments text NOT NULL,
    kind text NOT NULL,
    reference text NOT NULL,
    told text,
    effect text NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (scope, number)
);
CREATE TABLE outbox_approvals (
    seq bigint PRIMARY KEY,
    expires_at bigint,
    destination text NOT NULL
);
CREATE TABLE outbox_arrivals (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    destination text NOT NULL,
    tenant text NOT NULL,
    PRIMARY KEY (destination, tenant, due_at, seq)
) WITHOUT ROWID;
CREATE TABLE "outbox_backlog" (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    size integer NOT NULL,
    ordered boolean NOT NULL,
    tried boolean NOT NULL,
    destination text NOT NULL,
    ordering_key text, earlier integer NOT NULL DEFAULT 0,
    PRIMARY KEY (destination, ordered, due_at, seq)
) WITHOUT ROWID;
INSERT INTO "outbox_backlog" VALUES(1799170584938000,17,17,0,0,'bare',NULL,0);
INSERT INTO "outbox_backlog" VALUES(0,19,29,1,0,'bare',NULL,1);
INSERT INTO "outbox_backlog" VALUES(1799170584941000,20,17,0,0,'dedupes',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170596465740,8,24,0,1,'dedupes',NULL,0);
INSERT INTO "outbox_backlog" VALUES(0,22,29,1,0,'dedupes',NULL,1);
INSERT INTO "outbox_backlog" VALUES(1799170603901530,9,22,1,1,'dedupes','unknown-lost',0);
INSERT INTO "outbox_backlog" VALUES(1799170584943000,23,17,0,0,'lookup',NULL,0);
INSERT INTO "outbox_backlog" VALUES(0,25,29,1,0,'lookup',NULL,1);
INSERT INTO "outbox_backlog" VALUES(1799170584245000,1,14,0,0,'paused',NULL,0);
CREATE TABLE outbox_bookmarks (
    at bigint NOT NULL,
    destination text NOT NULL,
    log text NOT NULL,
    log_id text NOT NULL,
    ends text NOT NULL, taken_at bigint, after_restore bigint,
    PRIMARY KEY (destination, log, at)
);
CREATE TABLE outbox_claims (
    token bigint PRIMARY KEY,
    claimed_at bigint NOT NULL,
    lease_until bigint NOT NULL,
    disturbed boolean NOT NULL DEFAULT false,
    destination text NOT NULL,
    holder text NOT NULL,
    terms text NOT NULL,
    seqs text NOT NULL,
    ordering_keys text
, schema_version integer) WITHOUT ROWID;
INSERT INTO "outbox_claims" VALUES(576043891969801589,1799170584894000,1799170599894000,0,'dedupes','vm:9745:af9d','{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}','[11]','["running-lost"]',4);
INSERT INTO "outbox_claims" VALUES(1707103992697493135,1799170584890000,1799170599890000,0,'bare','vm:9745:af9d','{"target":"9f2cf296e6ae4e09","timeout":30.0}','[6]','["running-lost"]',4);
INSERT INTO "outbox_claims" VALUES(3288582833340461314,1799170584907000,1799170599907000,0,'dedupes','vm:9745:af9d','{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}','[10]',NULL,4);
INSERT INTO "outbox_claims" VALUES(4777296399345137725,1799170584898000,1799170599898000,0,'lookup','vm:9745:af9d','{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}','[16]','["running-lost"]',4);
INSERT INTO "outbox_claims" VALUES(5315976664083248029,1799170584908000,1799170599908000,0,'lookup','vm:9745:af9d','{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}','[15]',NULL,4);
INSERT INTO "outbox_claims" VALUES(7171917618024595622,1799170584899000,1799170599899000,0,'bare','vm:9745:af9d','{"target":"9f2cf296e6ae4e09","timeout":30.0}','[5]',NULL,4);
CREATE TABLE outbox_clock_steps (
    n integer PRIMARY KEY,
    at bigint NOT NULL,
    since bigint NOT NULL,
    size bigint NOT NULL,
    error bigint NOT NULL,
    resume_after text
);
CREATE TABLE outbox_cursor_changes (
    cursor_id bigint NOT NULL,
    generation bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    change text NOT NULL,
    PRIMARY KEY (cursor_id, generation)
);
CREATE TABLE outbox_cursor_runs (
    run bigint PRIMARY KEY,
    cursor_id bigint NOT NULL,
    generation bigint NOT NULL,
    start_step bigint NOT NULL,
    started_at bigint NOT NULL,
    alive_until bigint NOT NULL,
    advanced_at bigint,
    ended_at bigint,
    ending text,
    holder text NOT NULL
);
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
CREATE TABLE outbox_cursors (
    id integer PRIMARY KEY,
    generation bigint NOT NULL,
    run bigint,
    committed_run bigint,
    advanced_at bigint,
    stalled_after bigint,
    name text NOT NULL,
    part text NOT NULL,
    source text NOT NULL,
    position_schema text NOT NULL,
    CONSTRAINT outbox_one_cursor_per_partition UNIQUE (name, part)
);
CREATE TABLE outbox_destinations (
    name text PRIMARY KEY,
    next_permit_at bigint NOT NULL DEFAULT 0,
    restores_seen bigint NOT NULL DEFAULT 0,
    paused boolean NOT NULL DEFAULT false
, expires boolean NOT NULL DEFAULT false, held_from bigint) WITHOUT ROWID;
INSERT INTO "outbox_destinations" VALUES('paused',0,0,1,0,NULL);
CREATE TABLE outbox_effects (
    seq integer PRIMARY KEY,
    created_at bigint NOT NULL,
    due_at bigint NOT NULL,
    expires_at bigint,
    run bigint,
    run_step bigint,
    id text NOT NULL,
    is_json boolean NOT NULL,
    by_caller boolean NOT NULL DEFAULT false,
    destination text NOT NULL,
    key text NOT NULL,
    ordering_key text,
    fingerprint blob NOT NULL,
    options text,
    payload blob NOT NULL, tenant text, subject text, needs_approval boolean,
    CONSTRAINT outbox_one_effect_per_id UNIQUE (id)
);
INSERT INTO "outbox_effects" VALUES(1,1799170584245000,1799170584245000,NULL,NULL,NULL,'ea4679a9-5fcb-8815-9da6-8cec618ac23b',1,0,'paused','held',NULL,X'9F2CC473B8CA5D4439F8370BFBA8C21D0F77DF47E9C38C63E273C006443794D2',NULL,X'7B226B6579223A2268656C64227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799170584248000,1799170584248000,NULL,NULL,NULL,'bd95b274-e32d-8b03-a25a-844340d20138',1,0,'bare','done',NULL,X'3E1D60D102ABEDEC9249A79E5F0E9417058735803663D8688347F405E9C94CBD',NULL,X'7B226B6579223A22646F6E65227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799170584248000,1799170584248000,NULL,NULL,NULL,'1be8ab2e-ed03-8635-b5ca-9e3b7d7d9c23',1,0,'bare','unknown-landed',NULL,X'179C75343A1B7545F52653B1416C987E8A262E1B92E7C729375CE1BC57657BE9',NULL,X'7B226B6579223A22756E6B6E6F776E2D6C616E646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799170584250000,1799170584250000,NULL,NULL,NULL,'ca3a4eac-3f14-8ba7-aeeb-02cc35e72522',1,0,'bare','unknown-lost','unknown-lost',X'8E98AD71E4DC0692BA133795DB0282058D20F0E89E8ACF307E8441DB9EC8DE87',NULL,X'7B226B6579223A22756E6B6E6F776E2D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799170584251000,1799170584251000,NULL,NULL,NULL,'40fd04d2-e5de-8dc3-a0bc-6bd15a7406de',1,0,'bare','running-landed',NULL,X'54D58A616C4DC46D77B5A0E40EBF47FE2D605CFAA3F48D9D1B1CEB673590F613',NULL,X'7B226B6579223A2272756E6E696E672D6C616E646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799170584251000,1799170584251000,NULL,NULL,NULL,'ba206c89-adea-854b-9970-6feb8eef33a6',1,0,'bare','running-lost','running-lost',X'191F8BF0C99369153565513A000941126409211AC50394C3D02D4CFD7FF1A1A0',NULL,X'7B226B6579223A2272756E6E696E672D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799170584252000,1799170584252000,NULL,NULL,NULL,'49ca97bc-44c9-892b-b7a0-59be7c748811',1,0,'dedupes','done',NULL,X'3E1D60D102ABEDEC9249A79E5F0E9417058735803663D8688347F405E9C94CBD',NULL,X'7B226B6579223A22646F6E65227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799170584253000,1799170584253000,NULL,NULL,NULL,'a89e8931-a67b-87ca-9bc4-91f1a14943c6',1,0,'dedupes','unknown-landed',NULL,X'179C75343A1B7545F52653B1416C987E8A262E1B92E7C729375CE1BC57657BE9',NULL,X'7B226B6579223A22756E6B6E6F776E2D6C616E646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799170584254000,1799170584254000,NULL,NULL,NULL,'a3922c69-a089-85ba-821c-b8ed62e1137f',1,0,'dedupes','unknown-lost','unknown-lost',X'8E98AD71E4DC0692BA133795DB0282058D20F0E89E8ACF307E8441DB9EC8DE87',NULL,X'7B226B6579223A22756E6B6E6F776E2D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799170584254000,1799170584254000,NULL,NULL,NULL,'c11a050e-603e-8f57-9a93-4cb0f44561a7',1,0,'dedupes','running-landed',NULL,X'54D58A616C4DC46D77B5A0E40EBF47FE2D605CFAA3F48D9D1B1CEB673590F613',NULL,X'7B226B6579223A2272756E6E696E672D6C616E646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799170584255000,1799170584255000,NULL,NULL,NULL,'06bb59c9-ff04-8ac7-aada-26b42acc8424',1,0,'dedupes','running-lost','running-lost',X'191F8BF0C99369153565513A000941126409211AC50394C3D02D4CFD7FF1A1A0',NULL,X'7B226B6579223A2272756E6E696E672D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799170584256000,1799170584256000,NULL,NULL,NULL,'d5a80462-7608-81b8-8abd-63b262960b85',1,0,'lookup','done',NULL,X'3E1D60D102ABEDEC9249A79E5F0E9417058735803663D8688347F405E9C94CBD',NULL,X'7B226B6579223A22646F6E65227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799170584256000,1799170584256000,NULL,NULL,NULL,'8dab73f7-d515-8a3f-ae43-e59492f1596d',1,0,'lookup','unknown-landed',NULL,X'179C75343A1B7545F52653B1416C987E8A262E1B92E7C729375CE1BC57657BE9',NULL,X'7B226B6579223A22756E6B6E6F776E2D6C616E646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799170584257000,1799170584257000,NULL,NULL,NULL,'a3baeb86-f26f-8f72-8edf-dc827e3781d0',1,0,'lookup','unknown-lost','unknown-lost',X'8E98AD71E4DC0692BA133795DB0282058D20F0E89E8ACF307E8441DB9EC8DE87',NULL,X'7B226B6579223A22756E6B6E6F776E2D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799170584257000,1799170584257000,NULL,NULL,NULL,'9fa4db4b-6474-84cd-ab27-ea3e79c98fe8',1,0,'lookup','running-landed',NULL,X'54D58A616C4DC46D77B5A0E40EBF47FE2D605CFAA3F48D9D1B1CEB673590F613',NULL,X'7B226B6579223A2272756E6E696E672D6C616E646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799170584258000,1799170584258000,NULL,NULL,NULL,'3cb8a624-aacd-8547-9a04-ebb03714b8bf',1,0,'lookup','running-lost','running-lost',X'191F8BF0C99369153565513A000941126409211AC50394C3D02D4CFD7FF1A1A0',NULL,X'7B226B6579223A2272756E6E696E672D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799170584938000,1799170584938000,NULL,NULL,NULL,'4994fd87-9741-8483-950f-e02516b5623e',1,0,'bare','pending',NULL,X'3820CD7821FCAA70B3A8937FC34C8A89080706633E0A150FE857511DB592B606',NULL,X'7B226B6579223A2270656E64696E67227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799170584939000,1799170584939000,NULL,NULL,NULL,'fc4e369b-141f-810a-bf2a-cfbf6bc290c2',1,0,'bare','behind-unknown-lost','unknown-lost',X'734F549AF8E70ECD0CE8893BB985F8B915BC8D10E61C5AF02711F7935CCE3CD8',NULL,X'7B226B6579223A22626568696E642D756E6B6E6F776E2D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799170584940000,1799170584940000,NULL,NULL,NULL,'485c6952-010f-878e-92c8-2a8c037d0477',1,0,'bare','behind-running-lost','running-lost',X'EF252E5B04951C02E303E88EEF14BF68A514E855C45E721F7918E6EC9F818DDB',NULL,X'7B226B6579223A22626568696E642D72756E6E696E672D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799170584941000,1799170584941000,NULL,NULL,NULL,'07ff341a-d043-8ba2-a4e7-82ee71424480',1,0,'dedupes','pending',NULL,X'3820CD7821FCAA70B3A8937FC34C8A89080706633E0A150FE857511DB592B606',NULL,X'7B226B6579223A2270656E64696E67227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799170584942000,1799170584942000,NULL,NULL,NULL,'cbbd29ca-b935-8ca5-abb3-2ef0744bd4af',1,0,'dedupes','behind-unknown-lost','unknown-lost',X'734F549AF8E70ECD0CE8893BB985F8B915BC8D10E61C5AF02711F7935CCE3CD8',NULL,X'7B226B6579223A22626568696E642D756E6B6E6F776E2D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799170584942000,1799170584942000,NULL,NULL,NULL,'552ef06e-599a-8e50-b3d1-9c29abd361a8',1,0,'dedupes','behind-running-lost','running-lost',X'EF252E5B04951C02E303E88EEF14BF68A514E855C45E721F7918E6EC9F818DDB',NULL,X'7B226B6579223A22626568696E642D72756E6E696E672D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(23,1799170584943000,1799170584943000,NULL,NULL,NULL,'b07b5a06-5a22-838c-bf69-a53fbed80a0c',1,0,'lookup','pending',NULL,X'3820CD7821FCAA70B3A8937FC34C8A89080706633E0A150FE857511DB592B606',NULL,X'7B226B6579223A2270656E64696E67227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799170584944000,1799170584944000,NULL,NULL,NULL,'9db19068-2177-82ac-8ebd-6f7ae12ce699',1,0,'lookup','behind-unknown-lost','unknown-lost',X'734F549AF8E70ECD0CE8893BB985F8B915BC8D10E61C5AF02711F7935CCE3CD8',NULL,X'7B226B6579223A22626568696E642D756E6B6E6F776E2D6C6F7374227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(25,1799170584945000,1799170584945000,NULL,NULL,NULL,'5e921442-eed2-8183-b5a6-07a0c28c7c99',1,0,'lookup','behind-running-lost','running-lost',X'EF252E5B04951C02E303E88EEF14BF68A514E855C45E721F7918E6EC9F818DDB',NULL,X'7B226B6579223A22626568696E642D72756E6E696E672D6C6F7374227D',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
CREATE TABLE outbox_erasures (
    n integer PRIMARY KEY,
    began_at bigint NOT NULL,
    progressed_at bigint,
    ended_at bigint,
    effects bigint NOT NULL DEFAULT 0,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL,
    scope text
);
CREATE TABLE outbox_events (
    n integer PRIMARY KEY,
    seq bigint NOT NULL,
    at bigint NOT NULL,
    began_at bigint,
    claim bigint,
    attempt integer NOT NULL,
    kind text NOT NULL,
    state_before text NOT NULL,
    state_after text NOT NULL,
    actor text NOT NULL,
    detail text NOT NULL
);
INSERT INTO "outbox_events" VALUES(1,4,1799170584902000,1799170584890000,1707103992697493135,1,'unknown','running','unknown','vm:9745:af9d','TimeoutError: no answer');
INSERT INTO "outbox_events" VALUES(2,9,1799170584910000,1799170584894000,576043891969801589,1,'unknown','running','pending','vm:9745:af9d','TimeoutError: no answer');
INSERT INTO "outbox_events" VALUES(3,14,1799170584913000,1799170584898000,4777296399345137725,1,'unknown','running','unknown','vm:9745:af9d','TimeoutError: no answer');
INSERT INTO "outbox_events" VALUES(4,3,1799170584917000,1799170584899000,7171917618024595622,1,'unknown','running','unknown','vm:9745:af9d','TimeoutError: no answer');
INSERT INTO "outbox_events" VALUES(5,8,1799170584918000,1799170584907000,3288582833340461314,1,'unknown','running','pending','vm:9745:af9d','TimeoutError: no answer');
INSERT INTO "outbox_events" VALUES(6,13,1799170584919000,1799170584908000,5315976664083248029,1,'unknown','running','unknown','vm:9745:af9d','TimeoutError: no answer');
CREATE TABLE outbox_evidence (
    seq bigint NOT NULL,
    token bigint NOT NULL,
    at bigint NOT NULL,
    id text NOT NULL,
    by_caller boolean NOT NULL,
    was_pending boolean NOT NULL,
    destination text NOT NULL,
    actor text NOT NULL,
    result text,
    PRIMARY KEY (destination, seq, token)
) WITHOUT ROWID;
CREATE TABLE outbox_handler_runs (
    n integer PRIMARY KEY,
    seq bigint NOT NULL,
    owed_at bigint NOT NULL,
    due_at bigint,
    ended_at bigint,
    failures integer NOT NULL DEFAULT 0,
    destination text NOT NULL,
    state text NOT NULL,
    error text,
    skipped text
);
CREATE TABLE outbox_handlers (
    served_until bigint NOT NULL,
    destination text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (destination, state)
) WITHOUT ROWID;
CREATE TABLE outbox_inbox (
    accepted_at bigint NOT NULL,
    consumer text NOT NULL,
    message text NOT NULL,
    PRIMARY KEY (consumer, message)
);
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 10126738');
CREATE TABLE outbox_intake_floors (
    destination text PRIMARY KEY,
    floor bigint NOT NULL,
    next_floor bigint NOT NULL,
    writers text NOT NULL
) WITHOUT ROWID;
CREATE TABLE outbox_job_files (
    seq bigint NOT NULL,
    pack bigint NOT NULL,
    number integer NOT NULL,
    namespace text NOT NULL,
    location text,
    data blob,
    PRIMARY KEY (seq, pack, number)
);
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
CREATE TABLE outbox_lines (
    place bigint NOT NULL,
    seq bigint NOT NULL,
    due_at bigint,
    size integer NOT NULL,
    tried boolean NOT NULL,
    destination text NOT NULL,
    ordering_key text NOT NULL,
    PRIMARY KEY (destination, ordering_key, place)
) WITHOUT ROWID;
INSERT INTO "outbox_lines" VALUES(-4611686018427387900,4,NULL,22,1,'bare','unknown-lost');
INSERT INTO "outbox_lines" VALUES(-4611686018427387895,9,1799170603901530,22,1,'dedupes','unknown-lost');
INSERT INTO "outbox_lines" VALUES(-4611686018427387890,14,NULL,22,1,'lookup','unknown-lost');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798565784898000,1799170584217000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(576043891969801589,1799170584894000,1799170599894000,0,'vm:9745:5baa080b',NULL);
INSERT INTO "outbox_marks" VALUES(1707103992697493135,1799170584890000,1799170599890000,0,'vm:9745:5baa080b',NULL);
INSERT INTO "outbox_marks" VALUES(3288582833340461314,1799170584907000,1799170599907000,0,'vm:9745:5baa080b',NULL);
INSERT INTO "outbox_marks" VALUES(4777296399345137725,1799170584898000,1799170599898000,0,'vm:9745:5baa080b',NULL);
INSERT INTO "outbox_marks" VALUES(5315976664083248029,1799170584908000,1799170599908000,0,'vm:9745:5baa080b',NULL);
INSERT INTO "outbox_marks" VALUES(7171917618024595622,1799170584899000,1799170599899000,0,'vm:9745:5baa080b',NULL);
CREATE TABLE outbox_passed_over (
    seq bigint PRIMARY KEY,
    open_at bigint NOT NULL
);
CREATE TABLE outbox_pauses (
    n integer PRIMARY KEY,
    at bigint NOT NULL,
    paused boolean NOT NULL,
    destination text NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL
);
INSERT INTO "outbox_pauses" VALUES(1,1799170584247000,1,'paused','operator','maintenance');
CREATE TABLE outbox_places (
    job text NOT NULL,
    effect text NOT NULL,
    number integer NOT NULL,
    is_step boolean NOT NULL,
    destination text NOT NULL,
    mismatch text, repeatable boolean, needs_approval_of bigint,
    PRIMARY KEY (job, number),
    CONSTRAINT outbox_one_place_per_effect UNIQUE (effect)
);
CREATE TABLE outbox_prune_mark (
    seq bigint NOT NULL,
    created_at bigint NOT NULL
, scope text NOT NULL DEFAULT '');
INSERT INTO "outbox_prune_mark" VALUES(0,0,'');
CREATE TABLE outbox_receipts (
    id text PRIMARY KEY,
    action text NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    selected bigint NOT NULL,
    changed bigint NOT NULL,
    skipped text NOT NULL,
    updated_at bigint NOT NULL
);
CREATE TABLE outbox_rejections (
    seq bigint PRIMARY KEY,
    error text NOT NULL
);
CREATE TABLE outbox_relays (
    name text PRIMARY KEY,
    started_at bigint NOT NULL,
    alive_until bigint NOT NULL,
    destinations text NOT NULL
);
INSERT INTO "outbox_relays" VALUES('vm:9745:af9d',1799170584886000,1799170599886000,'{"bare":"closed","dedupes":"closed","lookup":"closed","paused":"closed"}');
CREATE TABLE outbox_restores (
    n integer PRIMARY KEY,
    at bigint NOT NULL,
    erased_since bigint NOT NULL,
    last_seq bigint NOT NULL,
    is_open boolean NOT NULL,
    lossless boolean NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    closed_at bigint,
    closed_by text,
    closed_because text
, detached_from text);
CREATE TABLE outbox_retentions (
    destination text PRIMARY KEY,
    age bigint
);
CREATE TABLE outbox_revisions (
    id text PRIMARY KEY,
    seq bigint NOT NULL,
    attempt bigint NOT NULL,
    revision text NOT NULL
);
CREATE TABLE outbox_secrets (
    name text PRIMARY KEY,
    value text NOT NULL
);
CREATE TABLE outbox_sign_outs (
    session text PRIMARY KEY,
    expires_at bigint NOT NULL
);
CREATE TABLE outbox_signals (
    n integer PRIMARY KEY,
    sent_at bigint NOT NULL,
    taken_by bigint,
    id text NOT NULL,
    job text NOT NULL,
    name text NOT NULL,
    subject text,
    value text,
    CONSTRAINT outbox_one_signal_per_id UNIQUE (id)
);
CREATE TABLE outbox_standings (
    seq bigint NOT NULL,
    changed_at bigint NOT NULL,
    claim bigint,
    claimed_at bigint,
    due_at bigint,
    check_at bigint,
    destination text NOT NULL,
    state text NOT NULL,
    holder text,
    standing text,
    result text,
    PRIMARY KEY (destination, seq)
);
INSERT INTO "outbox_standings" VALUES(4,1799170584902000,NULL,NULL,NULL,1799170584902000,'bare','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170598.3498824,"doubts":[{"claim":null,"began":1799170584.89,"ended":1799170584.902,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0}}],"first_sent_at":1799170584.89,"retrying_since":1799170584.89,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799170584910000,NULL,NULL,1799170603901530,1799170614910000,'dedupes','pending',NULL,'{"attempts":1,"due_at":1799170603.9015296,"doubts":[{"claim":null,"began":1799170584.894,"ended":1799170584.91,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}}],"first_sent_at":1799170584.894,"retrying_since":1799170584.894,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}',NULL);
INSERT INTO "outbox_standings" VALUES(14,1799170584913000,NULL,NULL,NULL,1799170584913000,'lookup','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170598.02019,"doubts":[{"claim":null,"began":1799170584.898,"ended":1799170584.913,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}}],"first_sent_at":1799170584.898,"retrying_since":1799170584.898,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}',NULL);
INSERT INTO "outbox_standings" VALUES(2,1799170584914000,7171917618024595622,1799170584899000,NULL,NULL,'bare','succeeded','vm:9745:af9d',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(7,1799170584915000,3288582833340461314,1799170584907000,NULL,NULL,'dedupes','succeeded','vm:9745:af9d',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(12,1799170584916000,5315976664083248029,1799170584908000,NULL,NULL,'lookup','succeeded','vm:9745:af9d',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799170584917000,NULL,NULL,NULL,1799170584917000,'bare','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170595.0633612,"doubts":[{"claim":null,"began":1799170584.899,"ended":1799170584.917,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0}}],"first_sent_at":1799170584.899,"retrying_since":1799170584.899,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}',NULL);
INSERT INTO "outbox_standings" VALUES(8,1799170584918000,NULL,NULL,1799170596465740,1799170614918000,'dedupes','pending',NULL,'{"attempts":1,"due_at":1799170596.4657402,"doubts":[{"claim":null,"began":1799170584.907,"ended":1799170584.918,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"dedupes_for":1e18}}],"first_sent_at":1799170584.907,"retrying_since":1799170584.907,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799170584919000,NULL,NULL,NULL,1799170584919000,'lookup','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170599.8291996,"doubts":[{"claim":null,"began":1799170584.908,"ended":1799170584.919,"terms":{"target":"9f2cf296e6ae4e09","timeout":30.0,"settle":1.0}}],"first_sent_at":1799170584.908,"retrying_since":1799170584.908,"raised":"builtins:TimeoutError","error":"TimeoutError: no answer"}',NULL);
CREATE TABLE outbox_successes (
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    changed_at bigint NOT NULL,
    claim bigint NOT NULL,
    claimed_at bigint NOT NULL,
    size integer NOT NULL,
    destination text NOT NULL,
    holder text NOT NULL,
    members text,
    results text,
    outcomes text,
    PRIMARY KEY (destination, last_seq, first_seq)
);
CREATE TABLE outbox_tallies (
    n bigint NOT NULL,
    effects bigint NOT NULL,
    is_sum boolean NOT NULL,
    destination text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (destination, state, n)
) WITHOUT ROWID;
INSERT INTO "outbox_tallies" VALUES(0,1,1,'bare','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,2,1,'bare','unknown');
INSERT INTO "outbox_tallies" VALUES(0,2,1,'dedupes','pending');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'dedupes','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'lookup','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,2,1,'lookup','unknown');
CREATE TABLE outbox_targets (
    seq bigint PRIMARY KEY,
    attempt bigint NOT NULL,
    digest text NOT NULL
);
CREATE TABLE outbox_tenants (
    due_at bigint NOT NULL,
    turn_at bigint,
    next_permit_at bigint NOT NULL DEFAULT 0,
    lagging boolean NOT NULL DEFAULT false,
    destination text NOT NULL,
    tenant text NOT NULL,
    PRIMARY KEY (tenant, destination)
) WITHOUT ROWID;
CREATE TABLE outbox_tool_calls (
    job text NOT NULL,
    number integer NOT NULL,
    first_turn integer NOT NULL,
    first_call integer NOT NULL,
    intent text,
    PRIMARY KEY (job, number)
);
CREATE TABLE outbox_turns (
    destination text PRIMARY KEY,
    n bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO "outbox_turns" VALUES('bare',3);
INSERT INTO "outbox_turns" VALUES('dedupes',3);
INSERT INTO "outbox_turns" VALUES('lookup',3);
CREATE TABLE outbox_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT outbox_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "outbox_version" VALUES('0004');
CREATE TABLE outbox_waits (
    seq bigint PRIMARY KEY,
    awaited bigint NOT NULL,
    until bigint,
    destination text NOT NULL,
    awaited_state text NOT NULL
);
CREATE INDEX outbox_standings_to_check ON outbox_standings (destination, check_at)
    WHERE check_at IS NOT NULL;
CREATE INDEX outbox_events_of_effect ON outbox_events (seq);
CREATE INDEX outbox_events_of_lost_claim ON outbox_events (claim) WHERE kind = 'lost';
CREATE INDEX outbox_runs_of_cursor ON outbox_cursor_runs (cursor_id, start_step, generation);
CREATE INDEX outbox_effects_of_run ON outbox_effects (run, run_step) WHERE run IS NOT NULL;
CREATE INDEX outbox_standings_unsettled ON outbox_standings (seq)
    WHERE state NOT IN ('succeeded', 'pending', 'cancelled', 'abandoned');
CREATE INDEX outbox_places_mismatched ON outbox_places (job) WHERE mismatch IS NOT NULL;
CREATE INDEX outbox_jobs_unfinished ON outbox_jobs (touched_at) WHERE NOT finished;
CREATE INDEX outbox_standings_by_state ON outbox_standings (state, destination, seq)
    WHERE state <> 'succeeded';
CREATE INDEX outbox_passed_over_by_age ON outbox_passed_over (open_at, seq);
CREATE UNIQUE INDEX outbox_tool_calls_unanswered ON outbox_tool_calls (intent, first_call)
    WHERE intent IS NOT NULL;
CREATE INDEX outbox_successes_by_time ON outbox_successes (changed_at);
CREATE INDEX outbox_standings_by_time ON outbox_standings (changed_at) WHERE state <> 'pending';
CREATE INDEX outbox_handler_runs_of_effect ON outbox_handler_runs (seq);
CREATE INDEX outbox_handler_runs_owed ON outbox_handler_runs (destination, state, due_at)
    WHERE due_at IS NOT NULL;
CREATE INDEX outbox_revisions_of_effect ON outbox_revisions (seq);
CREATE VIEW outbox_queue AS SELECT due_at, seq, size, ordered, tried, destination, ordering_key
FROM outbox_backlog WHERE json_extract('0', 'These tables were upgraded to schema version 0003, and '
    || 'this process runs an older onceward. Restart it on the new release.');
CREATE TRIGGER outbox_stop_old_delete INSTEAD OF DELETE ON outbox_queue BEGIN SELECT 1; END;
CREATE TRIGGER outbox_tally_standings_delete AFTER DELETE ON outbox_standings
BEGIN
    INSERT INTO outbox_tallies (n, is_sum, effects, destination, state)
    VALUES (0, true, -1, OLD.destination, CASE WHEN OLD.state <> 'failed' THEN OLD.state
        WHEN (SELECT by_caller FROM outbox_effects WHERE seq = OLD.seq) THEN 'rejected call'
        ELSE 'failed' END)
    ON CONFLICT (destination, state, n) DO UPDATE SET effects = effects + excluded.effects;
END;
CREATE TRIGGER outbox_tally_standings_insert AFTER INSERT ON outbox_standings
BEGIN
    INSERT INTO outbox_tallies (n, is_sum, effects, destination, state)
    VALUES (0, true, 1, NEW.destination, CASE WHEN NEW.state <> 'failed' THEN NEW.state
        WHEN (SELECT by_caller FROM outbox_effects WHERE seq = NEW.seq) THEN 'rejected call'
        ELSE 'failed' END)
    ON CONFLICT (destination, state, n) DO UPDATE SET effects = effects + excluded.effects;
END;
CREATE TRIGGER outbox_tally_standings_update AFTER UPDATE OF state ON outbox_standings
WHEN NEW.state <> OLD.state
BEGIN
    INSERT INTO outbox_tallies (n, is_sum, effects, destination, state)
    VALUES (0, true, 1, NEW.destination, CASE WHEN NEW.state <> 'failed' THEN NEW.state
        WHEN (SELECT by_caller FROM outbox_effects WHERE seq = NEW.seq) THEN 'rejected call'
        ELSE 'failed' END)
    ON CONFLICT (destination, state, n) DO UPDATE SET effects = effects + excluded.effects;
    INSERT INTO outbox_tallies (n, is_sum, effects, destination, state)
    VALUES (0, true, -1, OLD.destination, CASE WHEN OLD.state <> 'failed' THEN OLD.state
        WHEN (SELECT by_caller FROM outbox_effects WHERE seq = OLD.seq) THEN 'rejected call'
        ELSE 'failed' END)
    ON CONFLICT (destination, state, n) DO UPDATE SET effects = effects + excluded.effects;
END;
CREATE TRIGGER outbox_tally_successes_delete AFTER DELETE ON outbox_successes
BEGIN
    INSERT INTO outbox_tallies (n, is_sum, destination, state, effects)
    VALUES (0, true, OLD.destination, 'succeeded', -OLD.size)
    ON CONFLICT (destination, state, n) DO UPDATE SET effects = effects + excluded.effects;
END;
CREATE TRIGGER outbox_tally_successes_insert AFTER INSERT ON outbox_successes
BEGIN
    INSERT INTO outbox_tallies (n, is_sum, destination, state, effects)
    VALUES (0, true, NEW.destination, 'succeeded', NEW.size)
    ON CONFLICT (destination, state, n) DO UPDATE SET effects = effects + excluded.effects;
END;
CREATE INDEX outbox_effects_of_tenant ON outbox_effects (tenant, seq) WHERE tenant IS NOT NULL;
CREATE INDEX outbox_effects_of_subject ON outbox_effects (subject, seq) WHERE subject IS NOT NULL;
CREATE INDEX outbox_approvals_by_expiry ON outbox_approvals (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX outbox_jobs_of_subject ON outbox_jobs (subject) WHERE subject IS NOT NULL;
CREATE UNIQUE INDEX outbox_one_mark_per_scope ON outbox_prune_mark (scope);
CREATE INDEX outbox_signals_unread ON outbox_signals (job, name, n) WHERE taken_by IS NULL;
CREATE UNIQUE INDEX outbox_signals_taken ON outbox_signals (taken_by) WHERE taken_by IS NOT NULL;
CREATE INDEX outbox_signals_of_subject ON outbox_signals (subject) WHERE subject IS NOT NULL;
CREATE INDEX outbox_job_waits_by_time ON outbox_job_waits (until) WHERE NOT has_ended;
CREATE INDEX outbox_job_waits_by_job ON outbox_job_waits (job) WHERE NOT has_ended;
CREATE INDEX outbox_waits_by_awaited ON outbox_waits (awaited);
CREATE INDEX outbox_waits_for_calls ON outbox_waits (seq) WHERE until IS NOT NULL OR awaited_state <> 'pending';
CREATE INDEX outbox_places_by_approval ON outbox_places (needs_approval_of) WHERE needs_approval_of IS NOT NULL;
CREATE INDEX outbox_jobs_by_runner ON outbox_jobs (run_by) WHERE run_by IS NOT NULL;
CREATE INDEX outbox_tenants_in_turn ON outbox_tenants (destination, lagging, turn_at)
    WHERE turn_at IS NOT NULL;
CREATE TRIGGER outbox_await_approval AFTER INSERT ON outbox_effects WHEN NEW.needs_approval
BEGIN
    INSERT INTO outbox_standings (seq, changed_at, destination, state, standing)
    VALUES (NEW.seq, NEW.created_at, NEW.destination, 'pending', '{"approval":"awaited"}');
    INSERT INTO outbox_approvals (seq, expires_at, destination)
    VALUES (NEW.seq, NEW.expires_at, NEW.destination);
END;
CREATE TRIGGER outbox_stop_old_claim BEFORE INSERT ON outbox_claims WHEN coalesce(NEW.schema_version, 0) < 4
BEGIN
    SELECT RAISE(ROLLBACK, 'These tables were upgraded to schema version 0004, and this process runs an older onceward. Restart it on the new release.');
END;
CREATE TRIGGER outbox_queue_new_effect AFTER INSERT ON outbox_effects
WHEN NEW.tenant IS NULL AND NOT NEW.by_caller
    AND (NEW.needs_approval IS NULL OR NEW.ordering_key IS NOT NULL)
BEGIN
    UPDATE outbox_backlog SET seq = NEW.seq, earlier = earlier + 1, size = max(size, length(NEW.payload))
    WHERE destination = NEW.destination AND ordered = (NEW.ordering_key IS NOT NULL)
        AND due_at = iif(NEW.ordering_key IS NULL, NEW.due_at, 0) AND seq = NEW.seq - 1
        AND NOT tried AND NEW.seq % 1024 <> 0 AND max(size, length(NEW.payload)) <= 4096
        AND NEW.needs_approval IS NULL;
    INSERT INTO outbox_backlog (due_at, seq, earlier, size, ordered, tried, destination)
    SELECT iif(NEW.ordering_key IS NULL, NEW.due_at, 0), NEW.seq, 0, length(NEW.payload),
        NEW.ordering_key IS NOT NULL, NEW.needs_approval IS NOT NULL, NEW.destination
    WHERE changes() = 0;
END;
CREATE TRIGGER outbox_queue_new_effect_of_tenant AFTER INSERT ON outbox_effects
WHEN NEW.tenant IS NOT NULL AND NOT NEW.by_caller
    AND (NEW.needs_approval IS NULL OR NEW.ordering_key IS NOT NULL)
BEGIN
    UPDATE outbox_backlog SET seq = NEW.seq, earlier = earlier + 1, size = max(size, length(NEW.payload))
    WHERE NEW.ordering_key IS NULL AND destination = NEW.destination || ' ' || NEW.tenant
        AND ordered = false AND due_at = NEW.due_at AND seq = NEW.seq - 1
        AND NOT tried AND NEW.seq % 1024 <> 0 AND max(size, length(NEW.payload)) <= 4096;
    INSERT INTO outbox_backlog (due_at, seq, earlier, size, ordered, tried, ordering_key, destination)
    SELECT NEW.due_at, NEW.seq, 0, length(NEW.payload), NEW.ordering_key IS NOT NULL, false,
        NEW.ordering_key, NEW.destination || ' ' || NEW.tenant
    WHERE changes() = 0;
    INSERT INTO outbox_lines (place, seq, due_at, size, tried, ordering_key, destination)
    SELECT NEW.seq, NEW.seq, iif(NEW.needs_approval, NULL, NEW.due_at), length(NEW.payload),
        NEW.needs_approval IS NOT NULL, NEW.ordering_key, NEW.destination || ' ' || NEW.tenant
    WHERE NEW.ordering_key IS NOT NULL;
    INSERT INTO outbox_arrivals (due_at, seq, destination, tenant)
    SELECT NEW.due_at, NEW.seq, NEW.destination, NEW.tenant WHERE NOT EXISTS (
        SELECT 1 FROM outbox_arrivals
        WHERE destination = NEW.destination AND tenant = NEW.tenant AND due_at <= NEW.due_at
    );
END;
COMMIT;
