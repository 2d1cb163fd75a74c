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
INSERT INTO "outbox_arrivals" VALUES(1799103285441000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799103285441000,23,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799103285442000,0,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799103285441000,22,52,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799103285441000,23,54,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799103285406051,9,56,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799103285417000,19,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799103285417000,21,40,0,0,'rows',NULL,0);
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
INSERT INTO "outbox_claims" VALUES(2627423725922839727,1799103285382000,1799103285382000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799103285409000,'{"kind":"created","by":"host:14711","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(6526597462423991537,1,1,0,1799103285409000,1799103315409000,NULL,1799103285411000,'finished','host:14711');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799103285409000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799103285411000,6526597462423991537,1819026167326800151,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,6526597462423991537,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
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
INSERT INTO "outbox_effects" VALUES(1,1799103285197000,1799103285197000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'FF9E45AA31B80007A0265E266F8C834AFD0C441520FCC0317EECD4D3AC6E01797C0AF55E29C2F95CB14F6FAA155F507C8545BFDBB2BB70D389D7077A038E075810CC2966EE56',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799103285244000,1799103285244000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'FF9E45AA31B80007A026D0D4E0D96537D1D108C644DC0D5818A2908B9BA179BDCEF3720C3D8B9151C15466D2BBAB010EB88E9EA7AA1E960B2FA6DEDE4139778828274D45543B',NULL,X'FF9E45AA31B80007A026B5BDDD95C54E7ED5F0924F17A85B9376893857D829ADD23C8E31F31F503BA6885F98E9AA9542075525AEACF27F23CC',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799103285266000,1799103285266000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'FF9E45AA31B80007A0266778DB1C5BD3BA3B0E48C2DA37A6101C1C9D71B58D02C2031C0B6C6CB46C642C4C8468BDE87D7EDD5F8EFFC2D73FCBD30E56DAA0F51254103C2B6185',NULL,X'FF9E45AA31B80007A026612E0DCE7B90AF789A985D596B29FF3C4D3474F8E4563E502D43A86D389D4F4A91B42B0DF95A7F275EAA537AECEE123B4D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799103285290000,1799103285290000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'FF9E45AA31B80007A026600AEC19FC013EDE23A5F214C008F03DDFF0F417729149265BCFA29D2198D739065BA000E71E95290AEFDB9ECDD7CB1BBFBBC39F7875D59F96C8507D',NULL,X'FF9E45AA31B80007A02655B40F7C51207679975606790900B4CF0FB2E76483218CC757FBB66E7D331E71E86DA9C0696F7319C19275ED',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799103285312000,1799103285312000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'FF9E45AA31B80007A026C80E5541AD67053C22FD0D3F49EFD922259E71364FE6206CF40999013EC32D1D0E6004BD3B34CC2A6FBCD0D91BBFD8BECA5239F6C4E9B11C272F8E39',NULL,X'FF9E45AA31B80007A026A04C19B06608992BFE338E2D6A78E0A56B5211BD6444A1823947BE2767380D67BAFC826717459EECBF8C2E398D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799103285335000,1799103285335000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'FF9E45AA31B80007A02600313B4C71B79D8F690BB3504767208559ED14BA576553200E3CD791E18EBCC822F14432555BB44C32CBA63CEF2557752D2F91BBA7D6AB59D4754F61',NULL,X'FF9E45AA31B80007A026FF32A77E5EEC23A53F705A1EC9AFE8A35CB1F4902F1B5B920783F5C4A8B53EC617A154FCBE05534CEA6CE40A4DB148',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799103285360000,1799103285360000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'FF9E45AA31B80007A026DD218E5FC83AC3157D8D2175D1D2B27F9B81F183132906C71BA8D47F41035779CB3D67718ED8DCF704CB2BEADB8A1B1E29FA802D73FB996D2112DC76',NULL,X'FF9E45AA31B80007A02649900EB81238BBA7E16C695FC63136CFD8D03224C70E774D538A16E5A61B0322FEF3CC52D683733B809CB332C53128',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799103285361000,1799103285361000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'FF9E45AA31B80007A0263FAA26918801317A4D4B185E80F8DE6D5E3A2384033D29D660EB6047B6A0993E1D6125ADD94168AF0BF18D02F7FDC48F1940449C4BD8CA0DD9BA4826',NULL,X'FF9E45AA31B80007A0264D47C02B4FA1C3750B11D29475A68D38CDAB32F7AFF89459E8D68D6E276806EA4125D34AA5BBEB930EA55AD98E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799103285384000,1799103285384000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'FF9E45AA31B80007A02629861D448512A169DE5C67FAACF09C028D51B6E99B6CDA1E9C18A551B7F950BEAAFE16F5F34CC4A8F9725D41574F6E4AF2C10282B61F75FE6DCB88CE',NULL,X'FF9E45AA31B80007A026752F9561C78990BE00939D42072449CE2FF1F24D792909A62A38A8C8CB08023D36240CEDA9E3C2FEE850DC3F8577',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799103285408000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',1,0,'ship','scheduled',NULL,X'FF9E45AA31B80007A0269B61CA6F528CAB60C4BEE93626E3756BF8FD2F7DAD20E8D9987A930211EF2C76D102A1006AA2A24F5177373B5A7D7283ED007A2791AF06B14CED3495','9e45aa31b8:AAegJtu5fNX5cTBRAKTFsiaEbn5nL5Q34aXqWvLDZvPQ4kau0z7s4arWJVW8eDmYt6jXzcoB2aoi9N0EtL5qrvaPLXPeVb4V1+LUdxc=',X'FF9E45AA31B80107A0261E83656B74E82C1FEA9E08736DF9F333707A44953720F1DC567ED564F514',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799103285410000,1799103285410000,NULL,6526597462423991537,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'FF9E45AA31B80007A026B475BDF01A4F4256AC6B0A6E911353565B45243684BF900C05BE8AF25652595BCF3B0AB206E9F97333E33A412E6984AC396DE122B3B030433D76C42A',NULL,X'FF9E45AA31B80007A02639814D6B64D8AB62C4E32C84993468FA8971E749CB0937E175AB26DA82A1A8B2E722D811E43363DB971263297DBBE2A08860AEECAF0621EE78A6CB31B97F8AD0DB85D4182A76A2EFDC99795D164B2E4DAC6239160B5444',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799103285411000,1799103285411000,NULL,6526597462423991537,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'FF9E45AA31B80007A0265A3ADD51E91A455D84D2FDAC256772CC5F28772B865DF2DE1839DCAB45B936CC9BCAF1964F0282919FE579E567BA4B934357C2983BF2DF90B3D081A5',NULL,X'FF9E45AA31B80007A0267F162477194FCA8D4413828FF7789FC468FB350BC122E26D616810B83968A174816C0B63FABDC3936D18C59E7F9FEC53039CEF20840FBCF47BAE0B0C9622C1BED6E2ABAFB2D1009702E74A0B41AE04E7583573158E7A17',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799103285412000,1799103285412000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'FF9E45AA31B80007A026D397235DA91261DCB239D995644712EAD90BF50D60D2642E04B6E2A664B5BE1DDD771395D181796A989B4065E7E321E2E796720FD643C057FE892AA0',NULL,X'FF9E45AA31B80007A0260012DCB204D81B28FB24BBA7CD10A94A89110167391D471E587F98DCE9E4',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799103285414000,1799103285414000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'FF9E45AA31B80007A026BCE23704B626912A62919E0039BD25CEA1426CDCFC7EE769520A129B0500B6186926384E42483C6DDE4F06B59A283CC89A487104F33E82997F77AD15',NULL,X'FF9E45AA31B80007A02641C74E1E8EC1430638D94D6DA315C28B9994F9E4DFFB5663CAD4A6FB03BB',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799103285415000,1799103285415000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'FF9E45AA31B80007A02619AA784DBD693F839C879FCEDE33B5D554CFD2D2A8A9EA19D8086FA930BCD911D7D2A063AFC970A41F517ADFA5C943832E9F5B7A5A3B0DC8C39264AF',NULL,X'FF9E45AA31B80007A02694502C3E89ECA73117B4EDACE7E7AB51BCC24755D1EB05ED3F7B5DCFC186',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799103285417000,1799103285417000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'FF9E45AA31B80007A026954BE03C23829AE94D4106A7185A465E28A0CF0F24D5F49F35EB482CCD8B976545017FEDFBAF444772F52CB828EEA3EB3FFCB3650BCB6247A6F80003',NULL,X'FF9E45AA31B80007A026558D1E0133F0EAB1BC2FB5D9F970F66B1EA7CD093A0C25A039590AD87938',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799103285417000,1799103285417000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'FF9E45AA31B80007A026D7CC439CD35915257DB77637F314674A9B7B455AA82A83A157CBB9C5E60842F3B297E92E5886294A1221961B664DBC8C4CDB93C1577DA6B5E75424E2',NULL,X'FF9E45AA31B80007A02680B1AC2C4E95E839C5B351E57A3E3D7F98D8543C959A2481B266C43EA257',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799103285417000,1799103285417000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'FF9E45AA31B80007A02677CB6BAF553B01ED195BCA248AE0463FD6556F59CBAAF8F9497CC181325EE7AC7994442094ECD999EDD51A7F7CFE7AED57D23A8C2629812E7C0A73F4',NULL,X'FF9E45AA31B80007A0264ED7037141BA3457E016CD284581D8DCC050ED264BF023D7CD6790944018',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799103285417000,1799103285417000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'FF9E45AA31B80007A026D8EC02264DC938973636C92C11CE4E704CF640F59C2BD2D3032B9B0748C6E3B1F18A682F60C680A5A55ACD37B3ED686792E1F94AB1D0B5004E85B9D2',NULL,X'FF9E45AA31B80007A026C7A592672DCE8A03D12B55F140CADA454853648C1FCD2E4FE068CE13F881',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799103285417000,1799103285417000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'FF9E45AA31B80007A02619D4F1D189B21848CEE0AE265C83A1CF1F5282F63431DF7FD1EF054E87E7DBE5D9D7165C35522284215712CBE3A3A9827898D1F39907B6B910D4CEE3',NULL,X'FF9E45AA31B80007A02639E93FCEBFA9AAD6604C679D764013E17B882FBA1F006404288B695219BB',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799103285417000,1799103285417000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'FF9E45AA31B80007A0261246343F964280A9C2A8BFE200D17F6D84F81E0734D5449A2F70480C3149BB76D72B4669D49065D9050BB17E24D2EDA5CE40CC9F492FB1E028327381',NULL,X'FF9E45AA31B80007A026F8133B53ACEDBC82083634A3535B877D02EA7FF164A75E9EC649FCCEA441',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799103285441000,1799103285441000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'FF9E45AA31B80007A026E1A4ED9AAE1627D51080A6F29079E9E0198DA383E4504A66543FAAE8DA339200EA8E1C38162F2C10A7BEA275EF8EA9DF21549923B2191A62CD71313D',NULL,X'FF9E45AA31B80007A026C1ED2AF80CAE4846565EDDEE72476151EB0DD77C7A492554E464F18C7C32B3196E65D637CC440070C166','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799103285441000,1799103285441000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'FF9E45AA31B80007A0267B41BC8A2D521791D3042E6078F52ED2302E7F31EC78A73EF48031F4725E30FF4652881354FE12344841FC1F0603F303C3D89395E425FF75EAF5BB1B',NULL,X'FF9E45AA31B80007A026C3EB1E60F4378D55E28E824078CF4F115DA615EDA21954A3222E99350EBC38D974D6634DD7F27F75D227265B','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799103285442000,1799103285442000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'FF9E45AA31B80007A02649E0A32E2650A5169019ADB46AAA20FF814417B1F9AE1680A897C86CB23B6CCF90C40543A24A864F5EB17964C5A6EE225824581E6AC0160F18D66B90',NULL,X'FF9E45AA31B80007A0261FF643CCE3D14FED0A94C4D68704D2D573C237CA21C40E36A21246D8DB4FBED48DC42C0BA0E1F8B10E58','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799103285443000,1799103285443000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'FF9E45AA31B80007A026C5AEDB1EE8B271C9C3B795D825B5488B1103EBA1E1FF5D27381D2A1AF64525FDF6C16322B48F8BD06A16B4FCCCF8333ACC05AFEDE5AD20EAD1917E9E',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799103285456000,1799103285456000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'FF9E45AA31B80007A026818EA9BA348C9BF83978559B6258BAC03AD9ADDF52C9D1D3B7E54F9CFDD4000B0BA0BFC8D204106DFF56D44BA702F4950C6639A1D350DC723CC33F6B',NULL,X'FF9E45AA31B80007A026A652E840DC4756EF1EA476DFC254F4973B08333D852B02FD713CB4DD32E7',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799103285459000,1799103285459000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'FF9E45AA31B80007A0265E0AD868543841592561742CF5E22C76CFF750B6120B245EFAB528C48724994EE3BA9E532085B052032BD5514A3EDA925C20BC84A65FFD0C3F7F028A',NULL,X'FF9E45AA31B80007A026024F3D59CF2F8E5D735BF0E4F38C54CCFBF022FD53A72559D8BEB4B7E641',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799103285462000,1799103285462000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'FF9E45AA31B80007A026632BA0BED80F53E5803FD35B051EA37EAC666923BF705486E284E8579F945D1726504BA1D5023B7DFC0BBF63DF692044062F152F60529999C72BB13C',NULL,X'FF9E45AA31B80007A026B10ECD9E181B08FB2F880EBAC975AB746F287050AE8D704AF871FA27E3A3',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
INSERT INTO "outbox_encryption_keys" VALUES('9e45aa31b8',1799103285194000,NULL,NULL);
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
INSERT INTO "outbox_erasures" VALUES(1,1799103285444000,1799103285444000,1799103285452000,1,'operator','asked for','subject',NULL);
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
INSERT INTO "outbox_events" VALUES(1,3,1799103285288000,1799103285287000,5748416953755139908,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799103285312000,1799103285311000,8787152382081134240,1,'rejected','running','failed','by-hand','9e45aa31b8:AAegJnvsGElL7I1wSPEXPQRF9IgmZc4AGXYGF4SyC24tyAaYHFrc3g==');
INSERT INTO "outbox_events" VALUES(3,5,1799103285334000,1799103285333000,3170101310266362822,1,'unknown','running','unknown','by-hand','9e45aa31b8:AAegJiSDjcwG8ZitnzXcY4VRpeTXeUf/kHDJ0LlIggBqmOWxpjjuUw==');
INSERT INTO "outbox_events" VALUES(4,6,1799103285357000,1799103285356000,882046571231690252,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799103285359000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','9e45aa31b8:AAegJmiie42RVnKxEE04nuIcROVooHF86r2T0n37n4mmjwhOJYDlC9kR');
INSERT INTO "outbox_events" VALUES(6,7,1799103285360000,NULL,NULL,0,'cancelled','pending','cancelled','operator','9e45aa31b8:AAegJsPGxVTUDXeNIO00hRJpTjJF0T0lodLlEzL+jf81pMK7Eh86ILZ5');
INSERT INTO "outbox_events" VALUES(7,9,1799103285406000,1799103285405000,7061259367231963326,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799103285414000,1799103285414000,8889034351783650630,1,'unknown','running','unknown','host:14711','9e45aa31b8:AAegJjbtmvqNBlN+cNdwqgKKZsCChEpMgTw7EoqyDVQjMfUu1RTVLnO9/YRBOgYdqOVnRhO0/Eb3UZoIUUoM0Ri26g==');
INSERT INTO "outbox_events" VALUES(9,20,1799103285444000,NULL,NULL,0,'confirmed','pending','succeeded','host:14711','');
INSERT INTO "outbox_events" VALUES(10,25,1799103285445000,NULL,NULL,0,'erased','pending','cancelled','operator','9e45aa31b8:AAegJrLLcP9e+KMoILUSLhbLSsEOwCPf/I54cgBzz6TBLop8/yl+2kA=');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799103285439000,1799103285439000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799103285439000,1799103285439000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799103285439000,1799103285439000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799103285444000,1799103285444000,NULL,0,'rows','succeeded',NULL,NULL);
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
INSERT INTO "outbox_inbox" VALUES(1799103285411000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 10134794');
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
INSERT INTO "outbox_job_files" VALUES(26,6853867752285450001,0,'test',NULL,X'8892D505F73B678D552E8D97BA32FCBB1F541AD045AB5131C59081C5005232518B7C4A0C0D9347C3AA053211CE2F19B8F4503D7FD25AF6F84D953A4638DA7E61895F3D2A67697DD5AC9BB8FDB24B630D3D25E5C502A6724A794D4F302B204257E27295C5E73E8C8FA4DBB0A2A08BF5043EDF87504DA4C68EAA24AF69999F690C85D89B9B66D5AC6DC031D045B9D9DD7E1BBFB7E586B3');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799103285460000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799103285455000,600000000,0,'edit','e1',NULL,NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799103285441000,52,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798498485412000,1799103285179000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(5302726924783649698,1799103285459000,1799103300459000,0,'host:14711:20d504de',NULL);
INSERT INTO "outbox_marks" VALUES(6271919987035917075,1799103285462000,1799103300462000,0,'host:14711:20d504de',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799103285407000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799103285442000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_prune_mark" VALUES(1,1799103285197000,'');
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
INSERT INTO "outbox_secrets" VALUES('digests','9e45aa31b8:AAegJpMf/ilNaQ9wj6HPSMQHWvWUBDJy6HsRC5D8K9w/XekeLn8E/s00Ur3mLKl/hkPNyGvYYialTYF+yvN+STaAghm2VrWaNNGipHvE0UXPRJP+MmMhvA2Hv6l3JX4K');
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
INSERT INTO "outbox_signals" VALUES(1,1799103285454000,28,'dd8decb9-f322-4bef-8a77-ae3ed93109a6','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJjOAmaGo4dpae3zH5X3Fy3si4491RVCXwigR6ZMpVdF5Ig4=');
INSERT INTO "outbox_signals" VALUES(2,1799103285454000,NULL,'6f9dd707-df8e-4d05-bc2b-fcd35f699edc','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJqPLVUQ5NFYcmD6OTwCnp3eyuqybaEM90ugRcq+HtmW/CumvFg==');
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
INSERT INTO "outbox_standings" VALUES(1,1799103285220000,5226625404222489635,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799103285266000,5629474346464156855,1799103285265000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799103285288000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":5748416953755139908}','9e45aa31b8:AAegJvk0ZW9Nn+RK8Q/yqGpSNjweJbmz84zH5YRoTahJHf2yOjA8lzk=');
INSERT INTO "outbox_standings" VALUES(4,1799103285312000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799103285.311,"retrying_since":1799103285.311,"error":"\u00029e45aa31b803987112:AAegJvXDECJ/iJPo7ZDiSh52fY/MqFdWuerHZ7FEjH2kPSKv1bVQyg=="}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799103285334000,NULL,NULL,NULL,1799103285334000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799103285.334093,"doubts":[{"claim":null,"began":1799103285.333,"ended":1799103285.334,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799103285.333,"retrying_since":1799103285.333,"error":"\u00029e45aa31b84db0464c:AAegJokEo4uWplC7bDTC8FFMZZ4oSi8szaiNGH9n4i1fyiBv/LDuGw=="}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799103285359000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799103285.3570898,"doubts":[{"claim":null,"began":1799103285.356,"ended":1799103285.357,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799103285.356,"retrying_since":1799103285.356}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799103285360000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799103285406000,NULL,NULL,1799103285406051,1799103315406000,'refund','pending',NULL,'{"attempts":1,"due_at":1799103285.406051,"doubts":[{"claim":null,"began":1799103285.405,"ended":1799103285.406,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799103285.405,"retrying_since":1799103285.405}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799103285413000,2231988249775568709,1799103285412000,NULL,NULL,'charge','succeeded','host:14711',NULL,'9e45aa31b8:AAegJkH1A+3UrI49tC/pes81VkiywGo7EyI3pPBIdp7mkvFSAt4LIOcblMNQaB6PLA==');
INSERT INTO "outbox_standings" VALUES(14,1799103285414000,NULL,NULL,NULL,1799103285414000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799103285.414,"doubts":[{"claim":null,"began":1799103285.414,"ended":1799103285.414,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799103285.414,"retrying_since":1799103285.414,"error":"\u00029e45aa31b808904bf5:AAegJiESe9DDWlYvkTcL3k4bYlMdi/1DPHEMCjU/yz5+3FRUyipeAhAurwnM801HyufK6LVcK83cG18Ict2CDqKgWQ=="}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799103285416000,5704840896236328065,1799103285415000,NULL,NULL,'report/extract','succeeded','host:14711',NULL,'9e45aa31b8:AAegJgKka+AbGVqdYmPWObVfLuc/JhSQPAPaA4gjtOmMuDkkp2I=');
INSERT INTO "outbox_standings" VALUES(24,1799103285442000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799103285444000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','9e45aa31b8:AAegJjyPDOMHNcNeGTtTye/47Ow3fl3fJy0tRpYsM3JowWlY7tqN+36aJw==');
INSERT INTO "outbox_standings" VALUES(25,1799103285445000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799103285458000,3187231777736123061,1799103285456000,NULL,NULL,'edit/write','succeeded','host:14711',NULL,'9e45aa31b8:AAegJuTbkbMsSmW139ppnolFoRks+b47/2Rsw1aLgtirJ+Xh7RWl6EmqYUkxR7L1MVO26/yCK59Jpaatc/JiV7vtgKiPs1be9wdRFRMirU15sFvZVbesNoi2ApFJyrrYHiFcpHcJ0LXLyAOctQ5B3yQE9bqbOzg8iWiK+1Ju2Zpube0OFsgw4OnAzXqla02nhCpfRBKGx5IBg1Ga0fesQNGiRbNhakQIrAwgCGBRxa8Fqrd/R7DCD9GyAnF88uhrPOJHk1R+aYsw8uVJkyWVPAqzNFdrh5pjGuBgHoB5BNI1Jt5GLFLG/yBePcyA9rmiaZi1P8bkB6v87dFf6yCXdJWAWuQZKN7yVzTzV+lNe0vXG2eW1+9WF7eA');
INSERT INTO "outbox_standings" VALUES(27,1799103285461000,5302726924783649698,1799103285459000,NULL,NULL,'edit/rest','succeeded','host:14711',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799103285463000,6271919987035917075,1799103285462000,NULL,NULL,'edit/reply','succeeded','host:14711',NULL,'9e45aa31b8:AAegJu1t6ljNpOdCCKetTrLWV0Id8dP+td6Ww1pRlrsdhT3xVo8+bHnM');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799103285439000,5434242353619546750,1799103285438000,3,'rows','by-hand',NULL,'["\u00029e45aa31b8:AAegJjM0AN0d8rO0AoVwvU8uFON3I+nPOoJe+PTwUKTo+4jUiKa7","\u00029e45aa31b8:AAegJnSoV6UmThOw0zBkY64W567Eniex7Fu4Q4S/+Alkcie4hxwS","\u00029e45aa31b8:AAegJnTOifMK8VkVYtwxfYvGpJkIkxAd6Hb+xv3nADouIDBxR2MF"]',NULL);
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
