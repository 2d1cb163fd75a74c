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
INSERT INTO "outbox_arrivals" VALUES(1799101706291000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799101706292000,0,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799101706292000,23,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799101706291000,22,52,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799101706292000,23,54,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799101706256066,9,56,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799101706268000,19,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799101706268000,21,40,0,0,'rows',NULL,0);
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
INSERT INTO "outbox_claims" VALUES(6557120569764170768,1799101706232000,1799101706232000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799101706259000,'{"kind":"created","by":"host:15071","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(7746397058144468397,1,1,0,1799101706260000,1799101736260000,NULL,1799101706262000,'finished','host:15071');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799101706259000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799101706261000,7746397058144468397,621361822407163436,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,7746397058144468397,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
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
INSERT INTO "outbox_effects" VALUES(1,1799101706047000,1799101706047000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'FF9E45AA31B80007A0265DE200D2C8020481CA9E2F62B67FE10A5933D283A60C03BA675CB57555B9EC7F83C18CF543BA63EFC85F717BFC1106AFD28CEEBA082A66203D5D8D99',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799101706094000,1799101706094000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'FF9E45AA31B80007A0268A7384CE29522A452A27CE31B67B2EB4B99D2F5EBD86FB1DFC879AFBC113A8261E0C117C1C78BCB780E2AAAB64173A62811BF0D78C92E775F5442ECF',NULL,X'FF9E45AA31B80007A0262BF82B710497A2855B2FF29CA0031526374D7E1A0FEDF1A4269827CAE60EA8EDBB4C53CFA7750A2C929387AEBD2EA9',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799101706117000,1799101706117000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'FF9E45AA31B80007A026087197E98D2FEAC77DF1C35D9D9FCB2AA0141F946AD0F785F4C42A48777B97943F9BA25297ECFBF65300A725C6E7E6EFB22AEBCD3CA1B3772B1E4E63',NULL,X'FF9E45AA31B80007A0267CB78789982A4D9E11A412687AF93C9A6706C6CFA93EC58967B81ADF3D7388DCAAE9CD30BBC76F74B07DB324A9CAEDBA96',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799101706140000,1799101706140000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'FF9E45AA31B80007A026EE872E8BD577173121224EF219AD251C3DC6A8F9A213D05828B5590979315BCD8B1EC6B64DEDB67DE4A91DC7CCC0AC4370E443F62DC52C3FB165354B',NULL,X'FF9E45AA31B80007A0262E7F0F5C064EE5A92A161449CA51A34F979DB08C25BD00F4850F74FD64351720F78D9F261FAD9E8F0ABE15DD',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799101706163000,1799101706163000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'FF9E45AA31B80007A026ADDE1AE2E01E32A920E6829D5AD864EB40D64788D95BABF3706E40DC7BCB147FEA37E9538001342FD1414AA518BBA0856B987D2215CC7AC875F1DBA0',NULL,X'FF9E45AA31B80007A02638A9393429994C519A3DDB4B174FBFB4EB4CCF14A6E6484E27C3372913290C3D173822806E25BD5DF0C96CA577',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799101706186000,1799101706186000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'FF9E45AA31B80007A026C8AE0E36DE75915385AD60B5D12F705B774615B70A85015F29A424662F0EC62FC9F0E76E0F318F926D1DA46560ACF6A841477A0B9A0CD4AD727CB5F0',NULL,X'FF9E45AA31B80007A0266A18276ED4340E2159F02C739573208D2F20E1C49EB9FE1F60598D833FB85D856D161F7FA62EBB6D7DB4CCFA757C3A',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799101706210000,1799101706210000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'FF9E45AA31B80007A0263C68F6E5912F35BBEE9B8C2FD44054AC749FFAB6F3C8093A999046E5F5CC08537993A6D72B1289C7C79F25A5079F14FA75CAF4807525A138E2DC385E',NULL,X'FF9E45AA31B80007A02680D59EC4DE6503E962E6AE7EBFB9CD52A2C0DD49C31316748DB4237481726786B2B373B3EFF1DFE942D4897821A7CB',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799101706212000,1799101706212000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'FF9E45AA31B80007A026FB52CD3B20F94D1285480B721C9FE5EFD2AE216B527ABED59F65799340E779A76770A818A5731BA31C028F45505EEF32EF2814960F23CE77CD932AE7',NULL,X'FF9E45AA31B80007A02603CD28496DA0BF129D3C8857EA1661E809ACA3DC4937C1269B7943492E0AA7173D2AEF1AAB81985EC0B4608F08',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799101706235000,1799101706235000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'FF9E45AA31B80007A026C59941F34995F30C8386846D7E2DA466580DA85E6C6CB2F8BA639702AA1E1218058E94F2BA4E6054D42DF260FFED1F3CEAA2BEA9590AADBB58C38766',NULL,X'FF9E45AA31B80007A02608E14B9E176E90A87252353D0E6CEFEC2CE9935D5AE3212E2A094BDB6B580A1AC7752E4921C0C38A706A27986D86',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799101706259000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',1,0,'ship','scheduled',NULL,X'FF9E45AA31B80007A026211077940A0F2F87AB4759B947400F699105067F872F446E523414C2DED9BA3CEECB6C66ECBAFCF6CC54EFDD6F88467028FD9799340F3E37726C1AAB','9e45aa31b8:AAegJglZ83KxiYm64Fw+B9eZtCGMYLxDZcC5IPKTCzuQWldEkD1wbhIsigs6rwHkM6+yAmXdRFaq0iMVp6xgy4L5ZAbBlmu4ztK1/eo=',X'FF9E45AA31B80107A0263AFB2FA96D376102F145937D8DA27D6F5397BBB95C0D0C838C47413EEFB4',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799101706261000,1799101706261000,NULL,7746397058144468397,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'FF9E45AA31B80007A026DB5D8CC460C6580C3813C73DEA191689CA00F713837044D8BB622FCD42FF3C2687790752E4FAD0166C9273CBED47ACD93812A7FFBB38A600D16674D3',NULL,X'FF9E45AA31B80007A0262B5EA8EB0BB59F90B2EDD2A20D1774F678919E6488F18DA579792895CEF6DE854CB76C249A830E253382C2CCEF4B238C10E0D5C66BF98877DEF4FEB0E0CBD4BEF8CD8529446B52A5ED25C87A2C49B0D7F80FB15BFCDEF4',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799101706261000,1799101706261000,NULL,7746397058144468397,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'FF9E45AA31B80007A02605D60F6DB4A4A84EFBD19E2A36EB779DCCCF6FADEB84AA796C837465F5D610D76244E5C9E0BAFC029C2708699D6A2205A27BB0583CE699EA79E7B15F',NULL,X'FF9E45AA31B80007A02661FC568807F772CEB967682F9D0662BB79E391CC24E2BE3E3D264444983235BB0E044DBF76A781493A0BECBEE7F2172ACC49908C1C1615E0BA8F41C8264C00D1947B17FECB302143F1ED310017106E5B66FF3605DCFBF6',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799101706263000,1799101706263000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'FF9E45AA31B80007A02612C7F002499BE64EC70124FC1A29D304022091964CA548C983392BCEE0933F356486DD431A2AE2DCB08964A8835DB9A7DEFAE309C875B48AFB3391A1',NULL,X'FF9E45AA31B80007A026B56CA5D7E2D91CB5A650AEC449C038B9CC024265F48F482ED8AC8AFD5F01',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799101706265000,1799101706265000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'FF9E45AA31B80007A02613399D20639B26EBBE22ADC8F50A710C3BE1C995E3B036D1EE1EEA8BE028E585A318151BB04DE841DC3A334D3B45C8EBD6FE64411A40A4511C49F704',NULL,X'FF9E45AA31B80007A026959EC43B80DD88DEE17C5EBD8357CC5794892CC50246B54AE78CF6BD0358',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799101706266000,1799101706266000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'FF9E45AA31B80007A026927099E9709818363871A3F399DB322951547B2BDBFBCB2F46EEB42D290E1683FD9A21319150822DE97EBFA798B4FD69A6A6165D302BC410BAD14D80',NULL,X'FF9E45AA31B80007A0265194F783654113D3472C6EE918BECED821710243A821A37B3BEDF9469ABC',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799101706268000,1799101706268000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'FF9E45AA31B80007A026E8A1AC0AFABB047ACA39F4517B05EA5625F7975D10ECA38FBC32846E00C3E96517DA6D809010EB3C42DD59698B8E640A59D8321A8CE174E38EC22708',NULL,X'FF9E45AA31B80007A026DA70EA81A0180D60289B3188CBF1A887D1951C0F978409C5BAA2B0007868',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799101706268000,1799101706268000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'FF9E45AA31B80007A026BD5B9891656F9847CA3021E59BBC55F8DB3B731F49186E7C3393D74F9CF79AE79EF875280133948C52BB04E527384DB619C758EE1C9A1A1EAD5AAD6A',NULL,X'FF9E45AA31B80007A026B52C545D584BCAB979B81414090EF0BC5CEA278905242EA1298FBA132774',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799101706268000,1799101706268000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'FF9E45AA31B80007A026B5227B52231B392E9A4FF4EC00E9A5A76E7F8D1C5EABF837AD7F3127282BFC3A9984EB73EFB1F24B12F5C12E92FF6165B652917EBE1C1F52A47046CE',NULL,X'FF9E45AA31B80007A026246DD7EFD6B770B1F3E11C0061528CC2DA9225522069AC7412BFCC24B0F9',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799101706268000,1799101706268000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'FF9E45AA31B80007A02659EB3E94A05E0D190247EAF5C9FD8F3521C09F67CFD79F869BEE95532D48EFC05A02C19ABCD1AD326E2E44767D8274E0F0A5420DCF60D829055A5D34',NULL,X'FF9E45AA31B80007A0266AC76831402C3D128434A8DA6F3DB1054D0D286AABED1C729A15134997AF',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799101706268000,1799101706268000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'FF9E45AA31B80007A02672513D3D9CA9EFFC090326373D16B19B8B2B474D019EB95859EED5801E6586EF7E4424594E18221C8566CF019D1F17AC02AFFAC245A98DB39D01F426',NULL,X'FF9E45AA31B80007A0267E91839EA2DEFB6D23DEBBE37D185B5FE47D16ED98D3E467CC37E709EE3E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799101706268000,1799101706268000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'FF9E45AA31B80007A026F2F42F52770AC3E24BC39C4861EDB5C1F87654B7BC5C871792F509955DFE9CEFC461BE3B45B416F11E1A03394B5AD43691870657D33BF61B6E81C317',NULL,X'FF9E45AA31B80007A026F9C37DE40996A3EC1AE446F840DB37EC3EEA2EBC02CC65887C37F58C7F60',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799101706291000,1799101706291000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'FF9E45AA31B80007A02665D75AEC8B22F55A3460042781F0D32E13DB6EE00586904AF8101EE69A68E9C79F57FD74349A3A95D1EF9322282D1114F55F1792833C7C9DF9D5B731',NULL,X'FF9E45AA31B80007A02653A8205F84CD944B678660B872582568518E32EEC311D41C7C84EE664AA1D89D7F5AFF52FA4F5593C9AB','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799101706292000,1799101706292000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'FF9E45AA31B80007A026B483A408FF0C0525E962534D7B0792BDE79A1F5439DFA8B2732F7FAC02A4872C1D16FA8D4090501AA2C6CFCC4A44F33B9C6677E03C2DA3EC6B76F2A2',NULL,X'FF9E45AA31B80007A0263E75C29BBB92E097E876CA681996E0382E1D82D02A1CD767847A3BC690EEC3345E8ACF12350DABDE40E4FE8B','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799101706293000,1799101706293000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'FF9E45AA31B80007A026FD2E149FB24BAA1030BC95A53FDFCCD989E1F2588C409BF9D6AFBBE6E4178A926AAAD9F081F0B5B44AE26DDEF11D600DF6D805CB488D05B69B56C0DC',NULL,X'FF9E45AA31B80007A02680F987137FCF040A4779EE69F7615EEB77DFA2A9BD9577FAD662405D15ABD8DD71D0D72BB0FAE4C8186D','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799101706294000,1799101706294000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'FF9E45AA31B80007A02614F2C1D47C7489185C8B48DF823011B9BBB1CC4A6D6DB35288B646BC114EC75EE976EBA87F4739671E29F7ECF72DC6FC25679D4221B724BBBCAC4C79',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799101706309000,1799101706309000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'FF9E45AA31B80007A02676571766ED7582C70DBE5C2C2618E83A95167318362BBE59B370C0055E6EF44C9B53D37B03D9256147006F5E887778CF670A1990039036C7318546C7',NULL,X'FF9E45AA31B80007A026AB15823CA4749BC0AD66F07C8568A9B2A7737802B07C55D0174012D90083',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799101706311000,1799101706311000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'FF9E45AA31B80007A0260F4CBB02AFF13521B1E6C200B6D3A817EEAD127284147D33F4E515477B196B40AD09EFC09C249BEF8279B90821AFBCDC3ACD69E1F606C9BFB2B2380D',NULL,X'FF9E45AA31B80007A0267F4792BBD54FA03AD1A3E580565D4490C748A5D552110DF364180033009C',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799101706314000,1799101706314000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'FF9E45AA31B80007A02640D7ECACC39F09821EAC21CA143A5BEB0977259491F47EBA424A91D18BF738F41E773A9B9EC57D5BF313206C10934CA3E8CBF4A1207668882D1F946E',NULL,X'FF9E45AA31B80007A026C87A9458572E7145779AC162536D58688A8DCBFA31DFB052EB88368C1906',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
INSERT INTO "outbox_encryption_keys" VALUES('9e45aa31b8',1799101706044000,NULL,NULL);
CREATE TABLE outbox_erasures (
    n integer PRIMARY KEY,
    began_at bigint NOT NULL,
    ended_at bigint,
    effects bigint NOT NULL DEFAULT 0,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL
);
INSERT INTO "outbox_erasures" VALUES(1,1799101706294000,1799101706303000,1,'operator','asked for','subject');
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
INSERT INTO "outbox_events" VALUES(1,3,1799101706139000,1799101706137000,2568035542219881751,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799101706162000,1799101706161000,3891401459905562636,1,'rejected','running','failed','by-hand','9e45aa31b8:AAegJlSTBZGYpS6heYuP0DODZrRn8a5IdNWIaZ/JodRMXTtbAb+H+A==');
INSERT INTO "outbox_events" VALUES(3,5,1799101706185000,1799101706184000,6431938542291068698,1,'unknown','running','unknown','by-hand','9e45aa31b8:AAegJlmy4k+xJzlM78WVbxhQS4LskK1MhLGEeLjZ1N49GbwY9Eao5Q==');
INSERT INTO "outbox_events" VALUES(4,6,1799101706208000,1799101706206000,4314631855402855798,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799101706209000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','9e45aa31b8:AAegJp2ilBMYFkPwtF/M3dd9advHqVTUz17hq2TZtO7p9Qmgb9mreeYm');
INSERT INTO "outbox_events" VALUES(6,7,1799101706211000,NULL,NULL,0,'cancelled','pending','cancelled','operator','9e45aa31b8:AAegJsYUq37AQU2Iawjls3n0YK/I5YuvJJZQ7POxdD2r9t25/umb+ZK2');
INSERT INTO "outbox_events" VALUES(7,9,1799101706256000,1799101706256000,4550875944694236440,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799101706265000,1799101706265000,2725343916759613466,1,'unknown','running','unknown','host:15071','9e45aa31b8:AAegJpJuHoZMyikXQgfnNYgmrd4Bhgd7cuD5cTkhMTNsotEBhfYkEsVWWW9claFHiZ2aexeyNKKDDymhGrGQlEnOUA==');
INSERT INTO "outbox_events" VALUES(9,20,1799101706295000,NULL,NULL,0,'confirmed','pending','succeeded','host:15071','');
INSERT INTO "outbox_events" VALUES(10,25,1799101706296000,NULL,NULL,0,'erased','pending','cancelled','operator','9e45aa31b8:AAegJgrJ0vqrxxtHhtHJjRyeBU0rRnEzdxjduRsDOOIls27pkwKz2IU=');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799101706289000,1799101706289000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799101706289000,1799101706289000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799101706289000,1799101706289000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799101706295000,1799101706295000,NULL,0,'rows','succeeded',NULL,NULL);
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
INSERT INTO "outbox_inbox" VALUES(1799101706261000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 10315585');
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
INSERT INTO "outbox_job_files" VALUES(26,4039924385925916279,0,'test',NULL,X'E142B791E67E3D4E9D3DA4F76CB1DA59873AC4F7E7C108C0ABBB22C6CBF57C354818212F08BCC9AB17ECB43090844DE57B5F666E076DED5F09A68252C5EA0CD4C315A032012AD1B69903FE525746485525A2FFFBD61A42A09F88B5967ADCF07AB77C38A0BF64A91F6FDF7D866CC5AD12245D14FFF1A6DAC7FC653E34538619446EF1F4BFD74CF06E70DD54C9D76163D54B33DBF31D80');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799101706312000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799101706306000,600000000,0,'edit','e1',NULL,NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799101706291000,52,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798496906263000,1799101706029000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(1666482047425391958,1799101706311000,1799101721311000,0,'host:15071:2081a7a5',NULL);
INSERT INTO "outbox_marks" VALUES(4225609496796666804,1799101706314000,1799101721314000,0,'host:15071:2081a7a5',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799101706258000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799101706292000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_prune_mark" VALUES(1,1799101706047000,'');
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
INSERT INTO "outbox_secrets" VALUES('digests','9e45aa31b8:AAegJhpnZgPF+7v+uOAnFv6vfJQj9zS8FyOJJmlfugAqzxCkpYVyITMEIEaeS4M59J8QOmsO/gpPUonFl/YlXMr61esl/qtYoXN7bAgWrJXSycSsSxmrVpBzYxog3kRl');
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
INSERT INTO "outbox_signals" VALUES(1,1799101706305000,28,'9fc9c6f2-94a3-49de-bb66-335ed02b6fcc','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJhm84WPqW7tZERPsoIrTZP8p/At1DvMlLJYrWaeSJxvbemk=');
INSERT INTO "outbox_signals" VALUES(2,1799101706305000,NULL,'2b6a10d9-6718-4b51-ac22-fe70c3bd3758','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJtZPhfX90t5zOgphYkzfW5cdzP3N3aHT9OyEaeo9la7ZEYe0WA==');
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
INSERT INTO "outbox_standings" VALUES(1,1799101706070000,3691806627038771770,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799101706116000,2773908073809959184,1799101706115000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799101706139000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":2568035542219881751}','9e45aa31b8:AAegJtSA7/QLBvbaj5qdJ01Rr4lOUnvf9ir9GRbQSW9hVty7jP0QE+U=');
INSERT INTO "outbox_standings" VALUES(4,1799101706162000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799101706.161,"retrying_since":1799101706.161,"error":"\u00029e45aa31b803987112:AAegJu4JWk5wnubU6iJeDo3Z3lbXgD+u9fK0pfRtE250Njs2pVXEVg=="}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799101706185000,NULL,NULL,NULL,1799101706185000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799101706.1850865,"doubts":[{"claim":null,"began":1799101706.184,"ended":1799101706.185,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799101706.184,"retrying_since":1799101706.184,"error":"\u00029e45aa31b84db0464c:AAegJqJD71f955pwYlFKdqHUuyPvr01SbL+Crx6NaTGtRvRJaLKl3w=="}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799101706209000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799101706.2080631,"doubts":[{"claim":null,"began":1799101706.206,"ended":1799101706.208,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799101706.206,"retrying_since":1799101706.206}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799101706211000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799101706256000,NULL,NULL,1799101706256066,1799101736256000,'refund','pending',NULL,'{"attempts":1,"due_at":1799101706.2560666,"doubts":[{"claim":null,"began":1799101706.256,"ended":1799101706.256,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799101706.256,"retrying_since":1799101706.256}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799101706264000,7122935831833535908,1799101706263000,NULL,NULL,'charge','succeeded','host:15071',NULL,'9e45aa31b8:AAegJgQXGlbd9tZRYKgrfZkPyzPoFTj+eHI9rVeQHvSkBaj9YdB4GHcq7Vs9ZAfE/Q==');
INSERT INTO "outbox_standings" VALUES(14,1799101706265000,NULL,NULL,NULL,1799101706265000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799101706.265,"doubts":[{"claim":null,"began":1799101706.265,"ended":1799101706.265,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799101706.265,"retrying_since":1799101706.265,"error":"\u00029e45aa31b808904bf5:AAegJplP3jI3NY9S/UFBqyKORgnf4kkXeTtoPgnX5ol44iT2k1vrRxa6hLXUEK64eJzdw/mjU1MK5TSHW6Lj9I2NwA=="}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799101706267000,7954044864958837436,1799101706266000,NULL,NULL,'report/extract','succeeded','host:15071',NULL,'9e45aa31b8:AAegJkB4szBmlkwIAdgGjiVZBp0ggAKZD4arKep9m5rfD/WK4cs=');
INSERT INTO "outbox_standings" VALUES(24,1799101706293000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799101706295000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','9e45aa31b8:AAegJizktCdpcjk3DRg6EKdR8j5YpAu4gfdIwJBnuvNltGC8aj2zLytXnA==');
INSERT INTO "outbox_standings" VALUES(25,1799101706296000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799101706310000,1554269800195193030,1799101706309000,NULL,NULL,'edit/write','succeeded','host:15071',NULL,'9e45aa31b8:AAegJtv/EgDsv2LJmsOr7SawXANu531D3VYnjcgiKQFycvpUzqRSGJaLpaz9pNcH8iQri0rwy6T03BAq3JkUxJBQSqmD2rQI7/hCYx/OR3dmyywwiOcsguGJLloEWaR4/PnWuNLKw/VQPNfGkMFnpbRpPRVfSXrxQF2KD9pZvWxtOzuHGEuilpHIuftxwwbbMqsnxCNqfA6ur4GU42ncfOqTnikjcbHmGWyK20KPVtVG+H7R60wgcrqMj0K+JUSUkENOD411hb/1rJVw5gTc+C3v32z0/ItuXaVlQNoccv/BWzsBw5wbLjLvGKdEX3URjX/qD9nTrw/lui6j5oWAZs9ubXgyVtrNa0PmMCepBIX89yrzk9PP4U13');
INSERT INTO "outbox_standings" VALUES(27,1799101706313000,1666482047425391958,1799101706311000,NULL,NULL,'edit/rest','succeeded','host:15071',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799101706316000,4225609496796666804,1799101706314000,NULL,NULL,'edit/reply','succeeded','host:15071',NULL,'9e45aa31b8:AAegJkAA5UGbVZcynHKPSEJMPOUoHhp979/llk1kqMaLIV81s9gmdyJ1');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799101706289000,4484934373471230269,1799101706289000,3,'rows','by-hand',NULL,'["\u00029e45aa31b8:AAegJtEr6cjermqwF3q6IWWHqkbUySEMunJDBfvSoVLsJRX/of0C","\u00029e45aa31b8:AAegJlNSjQXU7ZFC1soWQ1stiavGJMutjNcpqQTXb0NNCEbBasX2","\u00029e45aa31b8:AAegJl8Jef7RubEonMgVRubachpJCfVHnqEr1ktCoYURqb+AhY09"]',NULL);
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
