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
INSERT INTO "outbox_arrivals" VALUES(1799102200226000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799102200227000,0,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799102200227000,23,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799102200226000,22,52,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799102200227000,23,54,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799102200190087,9,56,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799102200203000,19,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799102200203000,21,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(7226582400000000,10,40,0,0,'ship',NULL,0);
INSERT INTO "outbox_backlog" VALUES(0,12,97,1,0,'ship',NULL,1);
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
INSERT INTO "outbox_claims" VALUES(7940770103407241920,1799102200167000,1799102200167000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799102200193000,'{"kind":"created","by":"host:31593","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(5441033725166269809,1,1,0,1799102200194000,1799102230194000,NULL,1799102200197000,'finished','host:31593');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799102200193000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799102200196000,5441033725166269809,3862386864980004812,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,5441033725166269809,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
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
INSERT INTO "outbox_effects" VALUES(1,1799102200004000,1799102200004000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'FF9E45AA31B80007A0263F98331D5977A9E0A280CEEF772B9FB478A5E0EDB07154365081235F28924F934780E4C7EE20B9F8EFBD492654562AB4F979F1DAEBB6E160F7E7DDD6',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799102200030000,1799102200030000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'FF9E45AA31B80007A0268870C38F6277DBC12C807052F25350C2C8759FB044BC6D37F64C8EFE51C088D277C85D4B95DB439FA5D038752D1B9AF5C0EBB06568799DFCD73209E4',NULL,X'FF9E45AA31B80007A02684B8AC8346BE74199545253737B020845431B671B47867EB7CAAE9207584C7A8B0D19ECB74886F4507D4D73FB0ECAC',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799102200052000,1799102200052000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'FF9E45AA31B80007A0263F48A1667FFE0D2292734FE23CAB3B4B861247A9BA9FC33012BC5925AD7EAD6F7E2355B44782A6AE094E09B11596E220C5E1DBFD07B76C76AA455AB1',NULL,X'FF9E45AA31B80007A0266BD8F35FE94779B909DFF2C66A85C80FC44A09E9789B2E843BDD78CAB40762A544131E800C8A1844A97A83565F88C5FA4E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799102200075000,1799102200075000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'FF9E45AA31B80007A026474D46E9A46F38D3E1DA52565C228E1B0E06E31EEC1D19995F4E9E2B47F37168DBC196F24A990F90D13B796C52D47F0DF385491165C098B971145DCD',NULL,X'FF9E45AA31B80007A026E1264D7D8F8FE2CADAE6B324F5FE3C48BE7E667FD1E34F01AE6E103EEC8FBCDE8FBC07EE2F27E316BBE5DCF2',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799102200098000,1799102200098000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'FF9E45AA31B80007A02642C0772C0F3FCC56FEE7AB6AD2806639A5D5C1073B66DF9EEB50383C07387042B744C4C6CB48BC3292E398717DB4B632FF2A708FD98950188BD03353',NULL,X'FF9E45AA31B80007A02671124098C5FC4E600EB3D42E7B19E041557CA90275DB24D19E73B3C79EFB9C9D448006662AFAD03C55B3CB5FC5',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799102200120000,1799102200120000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'FF9E45AA31B80007A0261C8442DAC445DCB355680F325B64093C9169276CDA013E2AEE560A1DAD9410F3EEC4C8D0DDEF12A7D5A8323AA7E5CA98CFAEF48AC0C200D6C9FBD59E',NULL,X'FF9E45AA31B80007A026B91D6389373273DD4C0CC03E63211D8BB20D492CEA7E8711A6DA3EDB953CB41DB4D7DAB34852657125FB1F633B52C5',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799102200145000,1799102200145000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'FF9E45AA31B80007A026FB214E6872E99B6A890783881DF9A42C53B5E7396993AB9E22D9C296F98DB64AD99EAB83903255B022007F151513F7329E468F850ABA2D6F4EAD870D',NULL,X'FF9E45AA31B80007A0261299818BABD73151CE6139445682BA1A094A2A99CB2D68905DB74E74C07CFF51B59EAFCD9DD381C9DB616EA3E4CBAF',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799102200146000,1799102200146000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'FF9E45AA31B80007A026D9AC42ACA818A03F1D4E8E2CE592FE9DD6DD22F5F2349B1B8846CF71038B858CA9BB1C28361658388C82CD5A354E51C4A6F6ADF95A9315684993F996',NULL,X'FF9E45AA31B80007A02618B00E005F019E2DE98704645933AD388600134EEE131A152A381DFA5F7CB5827926837FBED731AA32B4F8CED0',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799102200169000,1799102200169000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'FF9E45AA31B80007A0264E7402916B0A0A9A28AA290448ABA5C36617A31C816BA95F27FDE3DBC3F9BAEB98E5AA2EDC029C7CF408C1CF9451E619A30AA78E82AED7947792C97B',NULL,X'FF9E45AA31B80007A026DBA9FEDE60BA79606682634D9F8B5B3A54B60B0872597736A6F92C5CB757823FC8F1162377AA6D9B40ABCA7F2985',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799102200192000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',1,0,'ship','scheduled',NULL,X'FF9E45AA31B80007A0266BCA41269FD77B0CE01AD00C61C171EFCE080783783CBA6ECCC6DDB287187A405DDF94986812B03E901E65090033A489F233482AD211FE2B546F7B28','9e45aa31b8:AAegJkBHgGJvM4zxsIz6yA1+Me56KEJ8MOR53fGCnXOX4CMr561RxDxsU2Syb90+k7yLBkU+uRvqUcbwjYi0e7bQKD9p6KCzjx7gdfo=',X'FF9E45AA31B80107A026962F2A479513EE55FF9389E025018F0C3D1E646452414897C38976FD72C1',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799102200195000,1799102200195000,NULL,5441033725166269809,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'FF9E45AA31B80007A0263C05AE06B8CF63DAC8B073D0FCECFD1B9FA3DE4488FF1591F75DA3071A5A10205F8B521DCDB67F18D659271A661F23A8257F6AFEB67EE05D39D5DBE7',NULL,X'FF9E45AA31B80007A02666BB5222A972E6997DDAEF631E2BA7F1636C91B804DB35718A8BABF524ECD423E5A2BE553446AE85DE970BD3C9B306CCD6D79318ECD4E9674AB4F93A428CEC5BAEE85B78B5991ABB45B5B2D08188790EAC4593297C8B65',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799102200196000,1799102200196000,NULL,5441033725166269809,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'FF9E45AA31B80007A0266AD863E16E9C927DF803A2242CC5E05C31364503F2037D7760FC425FC9DC504563B3B037EDAB0390858234D783C8DB9987DB80E6E2E980D3FC65BD12',NULL,X'FF9E45AA31B80007A026B263DFD023D2E1EA51D7C38A1686EB39C6777F42BE4A7618BA7A9171F27C8694671B7EFDD817B7239F309E4909E17761949220FEB6842D84AD8ED62212E2FBE3BE4295CF2064FE9D9834CAC8A306099DCDD9F2F831443B',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799102200198000,1799102200198000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'FF9E45AA31B80007A026BDDB672E8222AA8B0113884014D6F5B137F95525B0087B8AE330F4E3DB6D2AEEF9A90C22D425BAB84D5CA158F24E653DA6EAB7F82F777E6768758912',NULL,X'FF9E45AA31B80007A026FA8D56A8A5C40A479528C7536876837248005794DA82DEA625CAA02C7188',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799102200200000,1799102200200000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'FF9E45AA31B80007A026247523D751D3E4EB41BB20DC2351BE362342EFBE658D95DBF999BCA1EA943334D4AC5611E1B91C1CAB389051E18E212B6702047489D951D4B6DA9861',NULL,X'FF9E45AA31B80007A0267B6F69C1ECF96D14A513F264896DE17FC0D27C31EB8C88ED1C8D4E061969',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799102200201000,1799102200201000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'FF9E45AA31B80007A02690B61BA2072C9D207C7CBCEED458623D36A7C516EA37D79F637FEB7EA377C9F94D2265A6B96002750783DF18CE3219B91A29070D91B3A43684E4893F',NULL,X'FF9E45AA31B80007A026B96247F5C5F3DBB67652ECE2B981BEF02EA62298C32CC0CD90DCE48976DB',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799102200203000,1799102200203000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'FF9E45AA31B80007A026C7118D21C4315D3C90C96E576F4AE27CCD062425150A175E15AC59B1F3DEBBD7528C61E6638317B5C9D4B53F8951E9D48DB16107FDF1AAA18F0855AB',NULL,X'FF9E45AA31B80007A026ACD24DA32567EF608F8EA067016CE5E3523FD118AF737A350AF21C87B987',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799102200203000,1799102200203000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'FF9E45AA31B80007A026DA471284080D5974F2626982F914532995AFF1FB762AEA9FD053EA756BA6B5C551B93906E962810540E8730402ABC478A3B49FAB1E60F65567242328',NULL,X'FF9E45AA31B80007A026BFFF5D0A62E67187495D278B27849B9CC33B61A2A796B87A1B3D2F97B145',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799102200203000,1799102200203000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'FF9E45AA31B80007A026B9505D091B2DBB60483F2A32A1924D9D3775B942BAAF85F38FEB009DD7B1FBC56EE28BD6303237BBEFDC010BED0EB88D28CA66E534AF3F828D7B7CCE',NULL,X'FF9E45AA31B80007A02611D2B043BE0871995B828AA24D0C892D593969188C6A49E9E758D3DE6A76',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799102200203000,1799102200203000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'FF9E45AA31B80007A0260F3917AE3CEE0066A484AACBF92011BA27134BB92887D2D2DE02B25FB910E580081D43B12914E3E7555D09AF6F80631F2F765952C51132B8B5764C6D',NULL,X'FF9E45AA31B80007A0266DA9D4CCF49A1C913113F1F1B35B38CC7237DC10DDE9BD45EED53CE69156',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799102200203000,1799102200203000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'FF9E45AA31B80007A026C3D155A101D66659B4290BF8B1E65E3233EFD4BF7ABC2A56D737BCFC9C13B8D9C151EB17DA77C909730733A8EF490E8C94A1114913B66BB6CB6B671A',NULL,X'FF9E45AA31B80007A02661736FB37CC511E42705A4DA68CD709311930FA9C7DBEEA6E194D473F943',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799102200203000,1799102200203000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'FF9E45AA31B80007A026980EC9E47FFC6B6ECDAB30CE57B445DB8F9DF87516EFF36E05693F60144A30C38DEF2B78C4860F96669508A45C6DF05587FCB13D141FF8ADC6F97BDD',NULL,X'FF9E45AA31B80007A026A8A79F4386D2606F80F6DEDC03C83D9E098B4C3AAA81C2DD01CAD90A9F55',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799102200226000,1799102200226000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'FF9E45AA31B80007A02698461471E9CE95DB7AB083CEAEDF67D88EE07A2CBE411EC0A8B96E46C6F6BF7BE6777AE04FD431D16F1056D254BBBFC2C14EE088048973F42D340E2B',NULL,X'FF9E45AA31B80007A0268DB13EFE894108DC2613ED1F8C0379C96A845C45F972F5542514A2EAED748568EA81D4E08B88D15C7415','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799102200227000,1799102200227000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'FF9E45AA31B80007A0265D349269A941AE424C58A72DFA9C4FB4E3885650CA2C93818F91C03452497FFA731E589DF1AD52C186E21C65C008D98E04D5ABF6576D0E45F0E7D736',NULL,X'FF9E45AA31B80007A026C5F1E752158F5210041ABD06CCA284386DB642F573A8DAFACDB9464E04BAC408C5959DECE9E7C0B15C1D97DB','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799102200228000,1799102200228000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'FF9E45AA31B80007A026C19C934BDF85C8768173AEBD1EDC75CA50B3EBD5B6D3C9C7E902B074195B00F1150E31EC17EE641AFD56562D2FEF827055483B444705F45C04953378',NULL,X'FF9E45AA31B80007A0266A7C5881D5D658CAE6F9FEE510687A380C81B198418A2972335C0811BD01AFD51F902CF55F9E4DABAF5D','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799102200229000,1799102200229000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'FF9E45AA31B80007A02619BD93DD38421AF0EE82C2B127093778AF303D750EE59BD863B6876815784906F24D9C5067CB2A1BC73664E4BF5DB00D293260149B9802E38522DC7A',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799102200242000,1799102200242000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'FF9E45AA31B80007A0263268426055B5083DDF5FE8A238C73F5F0DE55C2C4AF68923FC50278891A53B2405C87FC1828C3A2B97C9EB3A8831A0CCDEC6EF615A108B28A30CD61C',NULL,X'FF9E45AA31B80007A026D824AC763230B8FA7DBCD1B700D19B8DCCA52A78418C25CFE40D7D256C06',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799102200245000,1799102200245000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'FF9E45AA31B80007A02616AAE539A1162331D92B26220836AE22F4E6197369D71229383AB8AD94FA01F797AB9B4CC20A0C21E990231C6C7C54A367DDA8DEB7BAFBE6620F584C',NULL,X'FF9E45AA31B80007A0262EB695CB3FBB8169EA85F8108E69626B73F226F6163BF91B43953FBA0EF5',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799102200248000,1799102200248000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'FF9E45AA31B80007A026D2E046D4C40AC18E1555DAD26F32074C0F80E83E5F8DE6592558429007B29649D0E85E2BD0BE802B3FAABCA029BBA072C3864FF5EBBCBC5A157974E7',NULL,X'FF9E45AA31B80007A026DF9AC494E572AB380B8C0AE28450CD33BEBEF4ABC690E5277249D00FAF36',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
INSERT INTO "outbox_encryption_keys" VALUES('9e45aa31b8',1799102200001000,NULL,NULL);
CREATE TABLE outbox_erasures (
    n integer PRIMARY KEY,
    began_at bigint NOT NULL,
    ended_at bigint,
    effects bigint NOT NULL DEFAULT 0,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL
);
INSERT INTO "outbox_erasures" VALUES(1,1799102200229000,1799102200237000,1,'operator','asked for','subject');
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
INSERT INTO "outbox_events" VALUES(1,3,1799102200074000,1799102200073000,4924813424524753583,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799102200097000,1799102200096000,8191899707389727448,1,'rejected','running','failed','by-hand','9e45aa31b8:AAegJoFSPczvzBL4dTbX8nBqxX9F7PLIO7oZvMB7duqCKmR2tEDw0g==');
INSERT INTO "outbox_events" VALUES(3,5,1799102200120000,1799102200119000,3058695352071126626,1,'unknown','running','unknown','by-hand','9e45aa31b8:AAegJpzCq9DMX1N1QexHBZnGXpEK/dVGzTpMDjyg96FubBM4yrrrNA==');
INSERT INTO "outbox_events" VALUES(4,6,1799102200142000,1799102200141000,1771579572131742724,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799102200144000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','9e45aa31b8:AAegJqozLqOHASKTRFYbgRXVBpwuyLmVr30IhXKifLiQrK23WFpNKsis');
INSERT INTO "outbox_events" VALUES(6,7,1799102200145000,NULL,NULL,0,'cancelled','pending','cancelled','operator','9e45aa31b8:AAegJl8vSt8Ti2BtSR2x8S/WP+LizlZK1Vx0ofwsXgBZXpoFr50YULEY');
INSERT INTO "outbox_events" VALUES(7,9,1799102200190000,1799102200189000,6816889345113900124,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799102200200000,1799102200200000,5464234828713365929,1,'unknown','running','unknown','host:31593','9e45aa31b8:AAegJlxrTneXCnYwCNbYqG1rclmOseBQrg4L4I+Uaov99CIRzMC5I+ImIYY9qEa/9W6P01Mdwwfjj5K/rtMJY7374Q==');
INSERT INTO "outbox_events" VALUES(9,20,1799102200230000,NULL,NULL,0,'confirmed','pending','succeeded','host:31593','');
INSERT INTO "outbox_events" VALUES(10,25,1799102200230000,NULL,NULL,0,'erased','pending','cancelled','operator','9e45aa31b8:AAegJt2KuF1EAA7S579F48GdQOcgQJGTbAwe2Sb5GPbvOklVG4H8LPE=');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799102200225000,1799102200225000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799102200225000,1799102200225000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799102200225000,1799102200225000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799102200230000,1799102200230000,NULL,0,'rows','succeeded',NULL,NULL);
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
INSERT INTO "outbox_inbox" VALUES(1799102200196000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 9991238');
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
INSERT INTO "outbox_job_files" VALUES(26,6938154395450833473,0,'test',NULL,X'9001CE47790E26E038D2A19B6DC893E8E802C73F194657A4CB9DE7DD558C1527B6C16C2F3D6D7637A84CCE8B3FCA1C5633386514ECAB89EF732B60F3DAA16BCE272438D710B50A3673B2A7830E374C8CF8A378125A5D394B4CCE277C58B0428077333EE09011A548C665426CDB0AF929F42671C3B7289A5625347FD6518458FC52C29B17DC159942496C184E6E3072215E9EBA3BC5FE');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799102200247000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799102200240000,600000000,0,'edit','e1',NULL,NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799102200226000,52,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798497400198000,1799102199986000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(677421710486232395,1799102200248000,1799102215248000,0,'host:31593:ad62eacf',NULL);
INSERT INTO "outbox_marks" VALUES(746015701484015858,1799102200245000,1799102215245000,0,'host:31593:ad62eacf',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799102200191000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799102200227000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_prune_mark" VALUES(1,1799102200004000,'');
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
INSERT INTO "outbox_secrets" VALUES('digests','9e45aa31b8:AAegJnw6S0uzKCu7binVn4tghhc3P2nZtx5oURv6IG5wDjdzqrYfQy6vxpK7wLWq53/5N4VM3HM2nhs2Rv2sCOpk5Q2xBj5WICmqrsS12opkzhwYx3N+wMVbumNwFrml');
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
INSERT INTO "outbox_signals" VALUES(1,1799102200239000,28,'1cef1c69-33e1-4915-99fd-6a58ea252e7c','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJvbadHEyZ3A9E6bIAtZ5brDASXtZjsI9Y/QftYZx0Sa+rA0=');
INSERT INTO "outbox_signals" VALUES(2,1799102200239000,NULL,'f8d7bb30-4391-4e6c-95a4-b5d5b44c6fcf','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJhEjsG4GSE7T6M50rjEsg/EqH/52wTKWTf2PwTq/DJulx906yA==');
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
INSERT INTO "outbox_standings" VALUES(1,1799102200026000,6671109238457399776,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799102200052000,2232638590089962393,1799102200051000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799102200074000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":4924813424524753583}','9e45aa31b8:AAegJhyHPhxmrp+AurK8IkeS7HvJ0c+W+Pv4KwOEWPRkcfElFhCh+Rk=');
INSERT INTO "outbox_standings" VALUES(4,1799102200097000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799102200.096,"retrying_since":1799102200.096,"error":"\u00029e45aa31b803987112:AAegJr0kSmshr6CZFbtrUOeEbzs1jcO4q42KPWe0ozJRuef0awARew=="}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799102200120000,NULL,NULL,NULL,1799102200120000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799102200.1200771,"doubts":[{"claim":null,"began":1799102200.119,"ended":1799102200.12,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799102200.119,"retrying_since":1799102200.119,"error":"\u00029e45aa31b84db0464c:AAegJpl7diqWH30WH9t00L/WDIpgWCqr0xt7hJOMeY5rZze3XDYXLA=="}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799102200144000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799102200.1420748,"doubts":[{"claim":null,"began":1799102200.141,"ended":1799102200.142,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799102200.141,"retrying_since":1799102200.141}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799102200145000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799102200190000,NULL,NULL,1799102200190087,1799102230190000,'refund','pending',NULL,'{"attempts":1,"due_at":1799102200.1900868,"doubts":[{"claim":null,"began":1799102200.189,"ended":1799102200.19,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799102200.189,"retrying_since":1799102200.189}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799102200199000,6079045791501714398,1799102200198000,NULL,NULL,'charge','succeeded','host:31593',NULL,'9e45aa31b8:AAegJgiA7JhIemyCpil6ByNtIUSHwspayaNAA0MSpzutN/XJA/9YCgTwnNQH6aNDMA==');
INSERT INTO "outbox_standings" VALUES(14,1799102200200000,NULL,NULL,NULL,1799102200200000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799102200.2,"doubts":[{"claim":null,"began":1799102200.2,"ended":1799102200.2,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799102200.2,"retrying_since":1799102200.2,"error":"\u00029e45aa31b808904bf5:AAegJgbrlJLKn2CoRCLFQKOmV+zWrrVZWVkDYv8okklOjsWlZU5bKIpVedDuU533KJ8h+czX+tNAq4EMs7kzaMRA0w=="}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799102200202000,4375262748299028145,1799102200201000,NULL,NULL,'report/extract','succeeded','host:31593',NULL,'9e45aa31b8:AAegJpWKicEgSraPzsMHExtqDhh/gCHd9Vnjj4OqRf4tUBbiygQ=');
INSERT INTO "outbox_standings" VALUES(24,1799102200228000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799102200230000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','9e45aa31b8:AAegJo77KRrbJX56ikml0wb8E3/HX/sYsWvhDdNjavssD8GzekmAZPkseQ==');
INSERT INTO "outbox_standings" VALUES(25,1799102200230000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799102200244000,7396819703954242611,1799102200242000,NULL,NULL,'edit/write','succeeded','host:31593',NULL,'9e45aa31b8:AAegJvhgY/oO5MG3vJByVPoQD4mshcNOO2PL7XWIGVkDyU9ObNj4+6/hq6mk/incibFXnwgigfG1QFzhkw4VBq0rxhIJi6mHJUy+uayiA98kOqvzmFx7b+q5ESkMKT/oOEn0TOQhPMeTigt7fre7qFu3SKxxwHwICGgzP3/wJXtWkScLCYVBmmHCbQofVSFHOZ7xt5LoMOOPZ5yLBler2l5/M/hoOBW1SPeyXII2mq8scsZHsvzd8AJvLyT/upTaVFCCLDQHSqwJuPuAh6Kjq//Oql1FWJmyIADktcD9DYQjlKyDrclHyYF6/RsrKFBoIDSyc7PAvrjLPAmcrIgtTJ6MyoiuYZZGkpxU0RROI9XkptkPQ7JvN8Mm');
INSERT INTO "outbox_standings" VALUES(27,1799102200248000,746015701484015858,1799102200245000,NULL,NULL,'edit/rest','succeeded','host:31593',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799102200250000,677421710486232395,1799102200248000,NULL,NULL,'edit/reply','succeeded','host:31593',NULL,'9e45aa31b8:AAegJhiHVhsBHRHwfe/S2J1L5Zf7t6VrMq0wthhUdrezlcLOHdJ21sIY');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799102200225000,5821167506202742636,1799102200224000,3,'rows','by-hand',NULL,'["\u00029e45aa31b8:AAegJkuDrZ8bdRBU6ogpjZ8//Qe+jXRig4T7puNSXciXc1caSEI5","\u00029e45aa31b8:AAegJpwACv+Wt3n6fjh3r5RGr4R1WLSw7+T1hhmODQJ4CRqe6Pfz","\u00029e45aa31b8:AAegJgnL4SiFjptCl/36BNpZtV2kwJfUGSHDc1jgbDmU4icuH+GZ"]',NULL);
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
CREATE TRIGGER outbox_only_encrypted_effects BEFORE INSERT ON outbox_effects
        WHEN length(NEW.fingerprint) = 32 BEGIN SELECT RAISE(ABORT, 'This ledger is encrypted, so it takes no plain text. Give this process `encryption_keys` and restart it. The SQL function can not encrypt, so enqueue from Python.'); END;
CREATE TRIGGER outbox_only_encrypted_evidence BEFORE INSERT ON outbox_evidence
        WHEN substr(NEW.result, 1, 1) <> '' BEGIN SELECT RAISE(ABORT, 'This ledger is encrypted, so it takes no plain text. Give this process `encryption_keys` and restart it. The SQL function can not encrypt, so enqueue from Python.'); END;
CREATE TRIGGER outbox_only_encrypted_signals BEFORE INSERT ON outbox_signals
        WHEN substr(NEW.value, 1, 1) <> '' BEGIN SELECT RAISE(ABORT, 'This ledger is encrypted, so it takes no plain text. Give this process `encryption_keys` and restart it. The SQL function can not encrypt, so enqueue from Python.'); END;
COMMIT;
