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
INSERT INTO "outbox_approvals" VALUES(24,NULL,'hooks');
CREATE TABLE outbox_arrivals (
    due_at bigint NOT NULL,
    seq bigint NOT NULL,
    destination text NOT NULL,
    tenant text NOT NULL,
    PRIMARY KEY (destination, tenant, due_at, seq)
) WITHOUT ROWID;
INSERT INTO "outbox_arrivals" VALUES(1799170579802000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799170579804000,23,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799170579806000,0,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799170579802000,22,14,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799170579804000,23,16,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170579738097,9,18,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170579772000,19,2,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170579772000,21,2,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(7226582400000000,10,2,0,0,'ship',NULL,0);
INSERT INTO "outbox_backlog" VALUES(0,12,59,1,0,'ship',NULL,1);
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
INSERT INTO "outbox_claims" VALUES(1911348472553235883,1799170579710000,1799170579710000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799170579746000,'{"kind":"created","by":"host:9671","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(5893608716850407561,1,1,0,1799170579748000,1799170609748000,NULL,1799170579755000,'finished','host:9671');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799170579746000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799170579753000,5893608716850407561,3958274512561613390,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,5893608716850407561,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
CREATE TABLE outbox_destinations (
    name text PRIMARY KEY,
    next_permit_at bigint NOT NULL DEFAULT 0,
    restores_seen bigint NOT NULL DEFAULT 0,
    paused boolean NOT NULL DEFAULT false
, expires boolean NOT NULL DEFAULT false, held_from bigint) WITHOUT ROWID;
INSERT INTO "outbox_destinations" VALUES('hooks globex',0,0,1,0,NULL);
INSERT INTO "outbox_destinations" VALUES('refund',0,0,1,0,NULL);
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
INSERT INTO "outbox_effects" VALUES(1,1799170579507000,1799170579507000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'7DDA3E9697FD49DEB0F2083A5B7EA0B71C9CE188BE86B2AC289E0B0DE7929ED1',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799170579547000,1799170579547000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'CF5911C061F27ECAA7CC715D6EB14E69A632A3051ED6BD9CAFFF698DE66B8816',NULL,X'7B226B6579223A22737563636565646564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799170579573000,1799170579573000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'C08AA7DCC6CB3E6A78B31A6D927BCF8B425A0B555323B83D36B44C9283EDA757',NULL,X'7B226B6579223A227769746820726573756C74227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799170579600000,1799170579600000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'2F10480131752595AAA279B78B1F321A8DA7F76F1C632B14CC7793AD71A6F248',NULL,X'7B226B6579223A226661696C6564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799170579626000,1799170579626000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'310A7083C4261C2FAC372CDD6F76C1C19C84EF323876AB3D0BF5E4E8B9BF0C9D',NULL,X'7B226B6579223A22756E6B6E6F776E227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799170579652000,1799170579652000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'88B6C2BE7313121A4E41039AECB8C88FDFDD37DB8D8223A4C6117946AC6C6E71',NULL,X'7B226B6579223A226162616E646F6E6564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799170579684000,1799170579684000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'440D2FFC4DF31BB862513949AF33F51213F2454885A3145E4E192AD18EB1446C',NULL,X'7B226B6579223A2263616E63656C6C6564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799170579689000,1799170579689000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'EE95B7A1FF07B3D4798DCEF3912599575BE27EFB152925A24241FDCF682D003D',NULL,X'7B226B6579223A22636C61696D6564227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799170579714000,1799170579714000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'DBAA92A8BAA3205F0F8A91ACA2E5B46F3C47A4881EBEF3F8EB77388CFDE177D1',NULL,X'7B226B6579223A22696E20646F756274227D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799170579743000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',0,0,'ship','scheduled',NULL,X'B83FF2A107431A4DD7F3B1264B8E45B959546EE622DE7D24ED9330877157CDF0','{"headers":{"X-A":"b"},"params":{"shop":"1"}}',X'00FF',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799170579752000,1799170579752000,NULL,5893608716850407561,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'B1AA47CB29EE8FED32AD6C77129B68D19268035308336E52C9946A27B1EC163F',NULL,X'7B226E616D65223A225A6FC3AB20F09F9880222C2263656E7473223A393232333337323033363835343737353830382C2272617465223A302E317D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799170579752000,1799170579752000,NULL,5893608716850407561,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'B1AA47CB29EE8FED32AD6C77129B68D19268035308336E52C9946A27B1EC163F',NULL,X'7B226E616D65223A225A6FC3AB20F09F9880222C2263656E7473223A393232333337323033363835343737353830382C2272617465223A302E317D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799170579757000,1799170579757000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799170579762000,1799170579762000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799170579767000,1799170579767000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799170579772000,1799170579772000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799170579772000,1799170579772000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799170579772000,1799170579772000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799170579772000,1799170579772000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799170579772000,1799170579772000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799170579772000,1799170579772000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799170579802000,1799170579802000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'637F27FCE54606337E5EE8E708D00EE89C0B22BA9AEC10CEA4D203F5BC5EE991',NULL,X'7B226B6579223A2266726565227D','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799170579804000,1799170579804000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'8C2EDAFE115BAB5CD5FE81153C58DCB6E5424A837D67627888AD920910E570CD',NULL,X'7B226B6579223A22706175736564227D','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799170579807000,1799170579807000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'9F2CC473B8CA5D4439F8370BFBA8C21D0F77DF47E9C38C63E273C006443794D2',NULL,X'7B226B6579223A2268656C64227D','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799170579809000,1799170579809000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'0E8F821F09EE7835CF46AA35F298762BF6A06345DDA45260CC34135BD919C7CA',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799170579845000,1799170579845000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'AEA1368244C39F60C861A41237842734FAFF37D0A9A4B787DF02214931C138E3',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799170579877000,1799170579877000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799170579887000,1799170579887000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'C0C0BCD2374F8DEEAE133BFF5ADA68033ABF64DA77B54391DA17100224ABF62F',NULL,X'7B7D',NULL,NULL,NULL);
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
INSERT INTO "outbox_erasures" VALUES(1,1799170579811000,1799170579811000,1799170579835000,1,'operator','asked for','subject',NULL);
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
INSERT INTO "outbox_events" VALUES(1,3,1799170579597000,1799170579595000,226115618607384170,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799170579624000,1799170579622000,5247351309722964252,1,'rejected','running','failed','by-hand','HTTP 422');
INSERT INTO "outbox_events" VALUES(3,5,1799170579650000,1799170579647000,1066328680307481610,1,'unknown','running','unknown','by-hand','HTTP 500');
INSERT INTO "outbox_events" VALUES(4,6,1799170579676000,1799170579674000,5316444605232906202,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799170579681000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','not wanted');
INSERT INTO "outbox_events" VALUES(6,7,1799170579686000,NULL,NULL,0,'cancelled','pending','cancelled','operator','not wanted');
INSERT INTO "outbox_events" VALUES(7,9,1799170579738000,1799170579736000,5679727629010614625,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799170579763000,1799170579762000,4696995066485955313,1,'unknown','running','unknown','host:9671','ZeroDivisionError: division by zero');
INSERT INTO "outbox_events" VALUES(9,20,1799170579812000,NULL,NULL,0,'confirmed','pending','succeeded','host:9671','');
INSERT INTO "outbox_events" VALUES(10,25,1799170579814000,NULL,NULL,0,'erased','pending','cancelled','operator','asked for');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799170579796000,1799170579796000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799170579796000,1799170579796000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799170579796000,1799170579796000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799170579812000,1799170579812000,NULL,0,'rows','succeeded',NULL,NULL);
CREATE TABLE outbox_handlers (
    served_until bigint NOT NULL,
    destination text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (destination, state)
) WITHOUT ROWID;
INSERT INTO "outbox_handlers" VALUES(0,'rows','succeeded');
CREATE TABLE outbox_inbox (
    accepted_at bigint NOT NULL,
    consumer text NOT NULL,
    message text NOT NULL,
    PRIMARY KEY (consumer, message)
);
INSERT INTO "outbox_inbox" VALUES(1799170579753000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 9980164');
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
INSERT INTO "outbox_job_files" VALUES(26,5127912381979016865,0,'test',NULL,X'E0E27C7ACD4394EA074EA63DD59769D5DAF6F418C5613CA6E103F6CA2C373429FBE9D50EE2FD041E15BE55AE5758BE8899263F884B4022BA98364942F93429A9C614CCF4423CF0E340FFD615693CBE81D2A22F7D04277EFC4C728EA3F41213537B4CBB3A38D44E70491DEC78821538F013641271F870D53200B0C3BE8507E0CD3595093C254188E062C42080407B79BC2774F402EF70');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799170579883000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799170579840000,600000000,0,'edit','e1',NULL,NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799170579802000,14,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798565779757000,1799170579460000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(5636168439920767559,1799170579877000,1799170594877000,0,'host:9671:fa079a20',NULL);
INSERT INTO "outbox_marks" VALUES(6187820609725234173,1799170579887000,1799170594887000,0,'host:9671:fa079a20',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799170579741000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799170579806000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_places" VALUES('c8b5424e-bb07-80e7-b2f2-e973392a7694','b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract',NULL,0,NULL);
INSERT INTO "outbox_places" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c','1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write',NULL,0,NULL);
INSERT INTO "outbox_places" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c','b8370cd7-c3a5-80e7-b47c-21470fd6436c',2,1,'edit/rest',NULL,0,NULL);
INSERT INTO "outbox_places" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c','0ef6cd42-3db6-8e43-90ba-95e09a390dde',3,1,'edit/reply',NULL,0,NULL);
CREATE TABLE outbox_prune_mark (
    seq bigint NOT NULL,
    created_at bigint NOT NULL
, scope text NOT NULL DEFAULT '');
INSERT INTO "outbox_prune_mark" VALUES(1,1799170579507000,'');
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
INSERT INTO "outbox_signals" VALUES(1,1799170579838000,28,'26ec663e-926d-4470-860f-9b0b4b087879','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'"read"');
INSERT INTO "outbox_signals" VALUES(2,1799170579839000,NULL,'eb01ffa6-a09b-414b-97de-e2336ad7e452','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'"unread"');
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
INSERT INTO "outbox_standings" VALUES(1,1799170579537000,8200059259021154982,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799170579571000,7237203984375646908,1799170579569000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799170579597000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":226115618607384170}','{"ref":7}');
INSERT INTO "outbox_standings" VALUES(4,1799170579624000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799170579.622,"retrying_since":1799170579.622,"error":"HTTP 422"}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799170579650000,NULL,NULL,NULL,1799170579650000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170579.6500666,"doubts":[{"claim":null,"began":1799170579.647,"ended":1799170579.65,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170579.647,"retrying_since":1799170579.647,"error":"HTTP 500"}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799170579681000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799170579.6760604,"doubts":[{"claim":null,"began":1799170579.674,"ended":1799170579.676,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170579.674,"retrying_since":1799170579.674}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799170579686000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799170579738000,NULL,NULL,1799170579738097,1799170609738000,'refund','pending',NULL,'{"attempts":1,"due_at":1799170579.7380972,"doubts":[{"claim":null,"began":1799170579.736,"ended":1799170579.738,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799170579.736,"retrying_since":1799170579.736}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799170579760000,3614409176294628400,1799170579757000,NULL,NULL,'charge','succeeded','host:9671',NULL,'{"charge":"ch_1"}');
INSERT INTO "outbox_standings" VALUES(14,1799170579763000,NULL,NULL,NULL,1799170579763000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170579.763,"doubts":[{"claim":null,"began":1799170579.762,"ended":1799170579.763,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799170579.762,"retrying_since":1799170579.762,"error":"ZeroDivisionError: division by zero"}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799170579769000,5282750340005071698,1799170579767000,NULL,NULL,'report/extract','succeeded','host:9671',NULL,'"text"');
INSERT INTO "outbox_standings" VALUES(24,1799170579807000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799170579812000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','"confirmed"');
INSERT INTO "outbox_standings" VALUES(25,1799170579814000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799170579874000,3402693690686343686,1799170579845000,NULL,NULL,'edit/write','succeeded','host:9671',NULL,'{"$no_replay":"This step saved files or a large result, which only a job on schema 0004 or later reads.","value":5,"files":[[26,5127912381979016865,"2NgrhviXduNXzluTlGghzLh06F+N65kszgegd5ra+sc="],5,149,"lF6oFV0c1K394quXcubrm0E8Gn1nMhYAC5q0jsA9EuI="]}');
INSERT INTO "outbox_standings" VALUES(27,1799170579885000,5636168439920767559,1799170579877000,NULL,NULL,'edit/rest','succeeded','host:9671',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799170579892000,6187820609725234173,1799170579887000,NULL,NULL,'edit/reply','succeeded','host:9671',NULL,'"\"read\""');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799170579796000,3991938324357792384,1799170579794000,3,'rows','by-hand',NULL,'["\"row 0\"","\"row 1\"","\"row 2\""]',NULL);
CREATE TABLE outbox_tallies (
    n bigint NOT NULL,
    effects bigint NOT NULL,
    is_sum boolean NOT NULL,
    destination text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (destination, state, n)
) WITHOUT ROWID;
INSERT INTO "outbox_tallies" VALUES(0,1,1,'charge','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'charge','unknown');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'edit/reply','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'edit/rest','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'edit/write','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'hooks','cancelled');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'hooks','pending');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'refund','pending');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'report/extract','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,4,1,'rows','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'ship','abandoned');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'ship','cancelled');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'ship','failed');
INSERT INTO "outbox_tallies" VALUES(0,3,1,'ship','succeeded');
INSERT INTO "outbox_tallies" VALUES(0,1,1,'ship','unknown');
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
