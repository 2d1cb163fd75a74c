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
INSERT INTO "outbox_arrivals" VALUES(1799098730217000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799098730218000,0,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799098730218000,23,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799098730217000,22,52,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799098730218000,23,54,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799098730183090,9,56,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799098730194000,19,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799098730194000,21,40,0,0,'rows',NULL,0);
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
INSERT INTO "outbox_claims" VALUES(3412653719901390451,1799098730160000,1799098730160000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799098730185000,'{"kind":"created","by":"host:13466","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(2262169636568692114,1,1,0,1799098730186000,1799098760186000,NULL,1799098730188000,'finished','host:13466');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799098730185000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799098730187000,2262169636568692114,4753592614608229166,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,2262169636568692114,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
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
INSERT INTO "outbox_effects" VALUES(1,1799098729982000,1799098729982000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'FF9E45AA31B80007A025E09FDC91AD5E748F1CFE48EBB2CAE540368B7F5C84C965FC700115C64856925D024DF1CACB104FA01A543ECA641463160F1E0D7B8403D20194B38DFE',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799098730027000,1799098730027000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'FF9E45AA31B80007A0256E422054E813EB356DA3FA262B43874244B06FE3E72FF80ACD333BF8BF7E3D513DD5C4BB457963647BF8818FBC13005B0DA4F24AAB48616DE87BF6D0',NULL,X'FF9E45AA31B80007A0251EDBAE8BD6A861BA09FFDF9A5F21F6E1B966AEDCBD158E7136570A60123D3C8106C4ED186039E742916B216D145A0D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799098730049000,1799098730049000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'FF9E45AA31B80007A0253F6A358DDE9E82BF6350A0E3C4BFB4F66845F4589C97B99943557A136CDE3B2AB0C9F8EA33C2A66644B03F723BA5CA4375BA097B00D08FF58D128651',NULL,X'FF9E45AA31B80007A0257364CFB68C8EFC4A2D563D69A747A23FC1D7FEEBC668E3F7FBF5BBF6BEF270E446FE9F7AA4E1AB5C04BEC9BFB7790AB38A',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799098730071000,1799098730071000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'FF9E45AA31B80007A0254E6FC937889867AF12ECC626B01CA00071CB978A6DB96BD6854F5E04E2CC1DC343D0E111ECA7E292C786DC835FDC767B4C0986DFAEB95B56D835480B',NULL,X'FF9E45AA31B80007A02581843FA3DD09B6251759D760DF41DBB231BCC9862ECA3F943A125A3AAC9DBE8F8D092ED419C5885429D3713A',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799098730093000,1799098730093000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'FF9E45AA31B80007A0252BD677852282E453DBDD33032F48966AB5E0F4B063F7FBBB0CDDC79F82813A00CF5DD443FE7846AD1D44EE6041A4E8393D49A7AABFFC87E9090F53A2',NULL,X'FF9E45AA31B80007A025426A8338EB6B7C8F46DD9D4AD9A7C8B3933703CB8F2578C141AE8B56C2B7BBB6FFA07152AB255E42A73632A7A7',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799098730114000,1799098730114000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'FF9E45AA31B80007A02589578F07E6E69C5212B1C86157429D0C90956A52F93DA786C02E0094B3D2E334133AB23F9B30AC7DB39F2CF3415C82F33700C6663F3F3D3FCECE9411',NULL,X'FF9E45AA31B80007A0256A3A410D91027CB6795CB1677132B4EAFEA4DD81FD9F2D533BABE7F0CFBE65419DD512D3C5F5F176668B26350CE5CF',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799098730138000,1799098730138000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'FF9E45AA31B80007A025CC5AD1697054D5255F5672E5848BD0806E57F5C27DD2A425D7FDC914CF66525D73171ECCF6C5AD881AD8328ABD643EE1CBC38578A61AA49A60FF1B5D',NULL,X'FF9E45AA31B80007A02547856757AFDFC16185342F9248A10FAB1B43912836F6797FCCA3CA9B27ECF81F59E57732F2CFCF93ACFD841B49BFDE',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799098730139000,1799098730139000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'FF9E45AA31B80007A025329753C2E0BF7AC957FF714BB100D9C8C1290FDB207F3310A2D0903D18067A08A91F9E6803EBBD8E11260B83BD29DA75E9F267A188FB5C4C097AC25A',NULL,X'FF9E45AA31B80007A025C61FF13DF6A7B0604E798284DADD48C316B603F788435EAA237F2C76405942F7FE3F0F73265391F9DE547CDA9B',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799098730162000,1799098730162000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'FF9E45AA31B80007A025732021143100B190AEBE8BC2FED890CA4EC25B27A07F1A81D0203ACEDCEA644DDA94296DD6EC65270D0A4C138425A524DD534B4D6D26BFEAECA01252',NULL,X'FF9E45AA31B80007A02530BD02A5B5CE545569080A968C20D4F030390D80DB36E61214FAAA9217DB7D3F0290E9DCE6C893AC78737554BED0',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799098730184000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',1,0,'ship','scheduled',NULL,X'FF9E45AA31B80007A0250131857BA8EA1CA3F5032119EAAAF874369C627C7B3A23D6C729AD6AEA3B09EC0D5BF6EBB88D2E1E12A661388B576F81C04186AB5DD8AC87603475C8','9e45aa31b8:AAegJWWRwh0u8F4k7CEML49yzDC8HTnkJgIlDeFr+OZ8hQG1dZHIzyDIDY146458NkFBTCGue0By0GbVXsNUQrasy5EIi7NUkTo7eOM=',X'FF9E45AA31B80107A025FEFD7D3A507527DF6A87732A50F260B126A9AC0C499195E8763AC3ECF414',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799098730187000,1799098730187000,NULL,2262169636568692114,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'FF9E45AA31B80007A025C408980104F8601666506731EED827BC52F550549A89652DBF6445EBB0C446BA01311047199CF5DC5BC8DE39F31B7B2D0F30D42854BF0E95CCC2B859',NULL,X'FF9E45AA31B80007A025CC1FA98254582EEC2B6E3AB08EC4FA20BC6912E9B771B8BA13643DB01DE06B4582BC57DF206A0AB0EB5FE08DD01970775C2AF46A0ECF2DD3FF1055C92D0D31FFAD1B56BCC3C2AD812F92D066CD4162DB54ABA4FE2518CA',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799098730187000,1799098730187000,NULL,2262169636568692114,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'FF9E45AA31B80007A025508E6BF2BFEC8B4803EBFEF38B6CC7C91DA95D083CD8B5C3110472234FB4F5B61F07DD81351C25F3E78D01E05D8FA6B4E8F5D800699153379A0CDA83',NULL,X'FF9E45AA31B80007A025F53F564D6F07120016389E404478F86FB50B3215339890C520FA52282AA7B878590BB4EB1D62CA65FD706F04DD3490BBC6C1801D28E4846184547AB9A6E6AD2AC59D683D1B3D2373953BC7D5384F9A62AB18709E0A67E9',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799098730189000,1799098730189000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'FF9E45AA31B80007A025093FCF7B77E8560F49B44A8EBB5F0B20B2370B39B11832191FF6145FC2BAF1CBBC8BD02BEA82BC1C7A398B8CD08BE5AB0008E49EEC959D601A06492D',NULL,X'FF9E45AA31B80007A0250CB551303035074C17D3190444A97A3BB0045EDDD27A85B2F0729C1A4D6B',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799098730190000,1799098730190000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'FF9E45AA31B80007A0251EEBFA91F192D81557EB60A6D9C4DB8D1DA86B5700257572CCDEB023D35E52537C3E296C2DCC71FF6A891D5D8141CFC2E81C21354D82C9149AE48CB7',NULL,X'FF9E45AA31B80007A025AF516D9438676CB69857A82CF260330813E46D967C8CB1F04BB4C1F1D790',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799098730192000,1799098730192000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'FF9E45AA31B80007A025A76C45A8D8BA64F63D1E12A06D95A282B2CC16717CD21EAB9F21F8316C8BF9F4F890406572C0004EF698453CF544CEEA129F414624B017CABBC87A24',NULL,X'FF9E45AA31B80007A0254889A706834E3C51C8B95BF943D21FB57BDADAAB392C9D5C9275A8CD825E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799098730194000,1799098730194000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'FF9E45AA31B80007A0250449F0A6B158226DA21A93C9600B5642CBB545E56EC5C585040480FAD3576A121FB1A057984F32189821ACABC4C4D3C60739A0931956399F753CC3B0',NULL,X'FF9E45AA31B80007A0259BEA4E2C4D47AB077AAF61CA9D3917624FF26A98B90C9337EB6886CCEE22',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799098730194000,1799098730194000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'FF9E45AA31B80007A025FCE80A52DB010DC61989D4721F713C1BF3AA6080822F6EA1B636CCDE4BB0E6323DF82C69185A245AFFD2E45A2E3AD4BD40C7AC823C8128164A64A534',NULL,X'FF9E45AA31B80007A02590161923B076F1E2638F761443280213087C2FF1DD2A58703308EDDCC6EC',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799098730194000,1799098730194000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'FF9E45AA31B80007A02503BB62672167D26A56B66EC93D885CF1FD90FFAD56B43ADC91B935757F764A15D962E61A1FE547BC60ADFEA699CA1B302BFA5405684D46D991D9A900',NULL,X'FF9E45AA31B80007A025083DD62497693871CDDC9E3B95DFCA821F83D8BE4F439A7726733DF3E550',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799098730194000,1799098730194000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'FF9E45AA31B80007A025787930BBC5962F1151244FDFF1A2FFDC80A92950133491423B4ACD7D84EFD82B4D4666B0E15A99F604227B2AD65A45673498D62EDCDDDD84C1EBC90B',NULL,X'FF9E45AA31B80007A025CD98F8522D2EDAA9B4EB60ED306EC13245E5A6E752DE6FD6798B8C0BA7BA',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799098730194000,1799098730194000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'FF9E45AA31B80007A025E3413752DE1964E435E33EE08997EC6955485EFD2E8144ACA524CCF1EE1AE3C676EDA529B6E3F0E36CDA7896D962EA022FC4AA5236B2AABBA8A3877E',NULL,X'FF9E45AA31B80007A0259DDEAB908A35DE0EBB368419103454666E416FF0E3A8EE6C9219B1DC438F',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799098730194000,1799098730194000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'FF9E45AA31B80007A02505879C83EB19FC47F73092A942EDF3A02F43F83C9F7F6CE3E31371704FD11F24A11FE8F9CA4032273AAC8A6F86F9C57B4AF32BD804051B349FB13E04',NULL,X'FF9E45AA31B80007A025F38F0DC7E73573B0F80AD86021F84860BEB301BA04AB4E87AEF66196D6CF',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799098730217000,1799098730217000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'FF9E45AA31B80007A025C71A00868C717CF95A0BC045A6C5E8FA399E84A0C3D33059C954D6803ABAB0D5ABB49A30296BA6EFCB7D17E055287886F75CB77C7B2E2A5335F04F29',NULL,X'FF9E45AA31B80007A025965B0847C11AAC8B073AA2D36D122EDFBF1A3B844F129FF4B92967C664E73CA5447DBB25EFE30AB6B691','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799098730218000,1799098730218000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'FF9E45AA31B80007A0257A58C40D02F785B0BFDF11AE169A70B25D0BAE0002830968517F089708CCAEE2AEF34769EEB69B682BB11FF120B20AC8F84477172EEFBF921F961C01',NULL,X'FF9E45AA31B80007A02589302DD201D8EA2DCC0F42CC3692286ADC77A1440BC8C14F63C406A4CCC182C445F04E4BD1534370A63702E0','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799098730219000,1799098730219000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'FF9E45AA31B80007A025263F5E8EB329BABEF47B5048959EC440E9AAB5256EE6C3EA7E2C96567E67DE6371F5F25E04C7D256C017CF5589317EC60D0D04E1D3F47E25DB73BA2E',NULL,X'FF9E45AA31B80007A0258D0991301C82CE7D3E87320EAA9B36B57035FC0A7FCD9DDD072F9DE40FB6A931487DE0D49385DB0E2069','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799098730220000,1799098730220000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'FF9E45AA31B80007A025A337D973FFB34586F2B1C8ED93FCBE5316D9AC1762EF6A3BDD9EFF0C85BE9E8F94ECB5C8A84669889FFC0213C44762787CFB59A4D48A462C5A1B9337',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799098730232000,1799098730232000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'FF9E45AA31B80007A025B79836050A767F6CD268D6107C5B9723AC919BC34FA520CE155586B38D0836716E5608FFDAFEAE38BE3EBDC8D94763DB45754D870425249DEABAF09B',NULL,X'FF9E45AA31B80007A025C2B9AB69CCE67B4B4F6D65B039101FA02BFC383FCBC00EEF0E64B44E1C9E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799098730234000,1799098730234000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'FF9E45AA31B80007A025629AA7180A6BBC820647E6A0FFF23799534C0E20884F7F4FE7D6A75807B7F5D2A07C7A68E06807ECB4ABD2333E0D254122E210ECFA73F7EF184A8C9C',NULL,X'FF9E45AA31B80007A025139F246336AA99DAD0C068ECCCF9B41912B22623D64F8FADBDDCE4CF5175',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799098730237000,1799098730237000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'FF9E45AA31B80007A025A768C1260615419FAACF6211CB877140CE6FA633C6993AD98C9809DFD653CD09761035017B3A54C10160DE83420810AE80E609B780A2469817E4F0C6',NULL,X'FF9E45AA31B80007A025A4227AD20B50C6482D12BF4FB7E6FE6E90AB99D0DC3A8FA3D3DF776C9175',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
INSERT INTO "outbox_encryption_keys" VALUES('9e45aa31b8',1799098729979000,NULL,NULL);
CREATE TABLE outbox_erasures (
    n integer PRIMARY KEY,
    began_at bigint NOT NULL,
    ended_at bigint,
    effects bigint NOT NULL DEFAULT 0,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL
);
INSERT INTO "outbox_erasures" VALUES(1,1799098730220000,1799098730228000,1,'operator','asked for','subject');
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
INSERT INTO "outbox_events" VALUES(1,3,1799098730070000,1799098730069000,3731016333101337034,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799098730092000,1799098730091000,8415937756016120906,1,'rejected','running','failed','by-hand','9e45aa31b8:AAegJf1vRUXwLYGzpSb+Ooqg/6CTiG4ps1owmxCKZXrvBk/IlW+HFA==');
INSERT INTO "outbox_events" VALUES(3,5,1799098730114000,1799098730113000,7936393061583401171,1,'unknown','running','unknown','by-hand','9e45aa31b8:AAegJZ6exjkVrUfmZAXQuR5OJK7O2jNYKA9mDzzkR5uzjfgF3DnKNw==');
INSERT INTO "outbox_events" VALUES(4,6,1799098730136000,1799098730135000,443335169441466263,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799098730137000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','9e45aa31b8:AAegJUQDYboHwh7QytgcvL7DXjCWliqdzm10hQo4KHAQ+5bFzosqWMtZ');
INSERT INTO "outbox_events" VALUES(6,7,1799098730139000,NULL,NULL,0,'cancelled','pending','cancelled','operator','9e45aa31b8:AAegJSoIf1668MTdIKzOvYzJdtBg/AH3bDtnubpEwNcyRJhzuEs6JJGF');
INSERT INTO "outbox_events" VALUES(7,9,1799098730183000,1799098730182000,1692974055526225944,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799098730191000,1799098730190000,8733251669640186635,1,'unknown','running','unknown','host:13466','9e45aa31b8:AAegJZOATLWUTvXCwck8jbQmymRP6QXWIuEEAhAQOEDnCoQOsznnCw4CeLswSLecFcLalRL0yQdQNUZch8eIF40bYw==');
INSERT INTO "outbox_events" VALUES(9,20,1799098730221000,NULL,NULL,0,'confirmed','pending','succeeded','host:13466','');
INSERT INTO "outbox_events" VALUES(10,25,1799098730222000,NULL,NULL,0,'erased','pending','cancelled','operator','9e45aa31b8:AAegJVSk0S5kizWvBUgT6T9fZV6K/X/sHCOlsMvgmfPDcipluv+0Z2E=');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799098730215000,1799098730215000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799098730215000,1799098730215000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799098730215000,1799098730215000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799098730221000,1799098730221000,NULL,0,'rows','succeeded',NULL,NULL);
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
INSERT INTO "outbox_inbox" VALUES(1799098730187000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 9994914');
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
INSERT INTO "outbox_job_files" VALUES(26,345720379226151958,0,'test',NULL,X'09F1F220082BFD5D093F992E7AF8D1BC8566804E6009FDAEF670099AD129FEE5FB0952A67AE333B7EEAD4C39C006FC96CEC0D28ED97E02B92C401B19E38848272D9893830ACA9B48C8F63935055C08934177B783E8F1589E162B979C87D0C047108B221F988805D48086B1374A5056DCAF2FE8C8AB37251E1833FAF2008A91F11D9E8E6FA05B524D875AFF145704B494537BCE780234');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799098730236000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799098730230000,600000000,0,'edit','e1',NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799098730217000,52,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798493930189000,1799098729963000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(1395048812252135485,1799098730237000,1799098745237000,0,'host:13466:78b7bd5c',NULL);
INSERT INTO "outbox_marks" VALUES(2295045266617894464,1799098730234000,1799098745234000,0,'host:13466:78b7bd5c',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799098730184000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799098730218000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_prune_mark" VALUES(1,1799098729982000,'');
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
INSERT INTO "outbox_secrets" VALUES('digests','9e45aa31b8:AAegJWrnGOkbmOmkAv/iWM4JM9U6lJRD6/kzg/DxljeNM3U0YU+YfSG8mZgr5JK0QEk/M9HE220fl1X4ftoQ4oh0iAEqaGhCzhOZHtGPSK5U07n9yBT7wNedDnwOGXs1');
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
INSERT INTO "outbox_signals" VALUES(1,1799098730230000,28,'5e8495bd-6a7a-4f61-939f-1e6aa844d4a8','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJTbTaq6ZtKNeDE7r67RRYdmgxPf1aHsQeeUNe+gTgAm5Fw0=');
INSERT INTO "outbox_signals" VALUES(2,1799098730230000,NULL,'efcc1086-83a4-4a23-8655-6f41f80e6a98','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJTtMYKraP3r9gd3JLF5ZbCW5JWm/98tjw9rPZU2aQ4P5kSf11w==');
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
INSERT INTO "outbox_standings" VALUES(1,1799098730004000,6771651793624792469,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799098730048000,3623207451590199346,1799098730048000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799098730070000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":3731016333101337034}','9e45aa31b8:AAegJQf1yHb8lJxHtmaH123fKhzXWkZJNTJLgzVk0x8zP83rwMHNIoY=');
INSERT INTO "outbox_standings" VALUES(4,1799098730092000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799098730.091,"retrying_since":1799098730.091,"error":"\u00029e45aa31b803987112:AAegJTgkcjN0RGBnQwZxWzyx9kIZM29++lZelCqYg1fDOh4ry64qZA=="}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799098730114000,NULL,NULL,NULL,1799098730114000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799098730.1140614,"doubts":[{"claim":null,"began":1799098730.113,"ended":1799098730.114,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799098730.113,"retrying_since":1799098730.113,"error":"\u00029e45aa31b84db0464c:AAegJeuqXDjRJr2YLkFctDDsCVBBiMH3S0PtOHHBm+DzHZLMF7TFkA=="}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799098730137000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799098730.1360822,"doubts":[{"claim":null,"began":1799098730.135,"ended":1799098730.136,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799098730.135,"retrying_since":1799098730.135}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799098730139000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799098730183000,NULL,NULL,1799098730183090,1799098760183000,'refund','pending',NULL,'{"attempts":1,"due_at":1799098730.1830897,"doubts":[{"claim":null,"began":1799098730.182,"ended":1799098730.183,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799098730.182,"retrying_since":1799098730.182}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799098730190000,6244760812579742271,1799098730189000,NULL,NULL,'charge','succeeded','host:13466',NULL,'9e45aa31b8:AAegJSyuTkGZ7wEKJbxFJqw4jjO099MfElHV5SXOkOuhG507yEiJrloZ7UIaMTfcUQ==');
INSERT INTO "outbox_standings" VALUES(14,1799098730191000,NULL,NULL,NULL,1799098730191000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799098730.191,"doubts":[{"claim":null,"began":1799098730.19,"ended":1799098730.191,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799098730.19,"retrying_since":1799098730.19,"error":"\u00029e45aa31b808904bf5:AAegJReZ3GGrBFQSZSwUnBcB9np/wS/g2+uFqny0hS3vi6u2xaRN8VWKDAzA7eYgAVnvaViIrG9UMrq5JE807c94Ug=="}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799098730193000,7256425300172436332,1799098730192000,NULL,NULL,'report/extract','succeeded','host:13466',NULL,'9e45aa31b8:AAegJalileh1MW1dDQF09xr9DPKAMkkPYphnPj+Z4LJ/tNSdWJw=');
INSERT INTO "outbox_standings" VALUES(24,1799098730219000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799098730221000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','9e45aa31b8:AAegJW9l5YF0UwlDU+3SjQH9bRMGnrR86cU+gEIFgKVEhxA0ex4x0FFkAQ==');
INSERT INTO "outbox_standings" VALUES(25,1799098730222000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799098730233000,1812130317353770856,1799098730232000,NULL,NULL,'edit/write','succeeded','host:13466',NULL,'9e45aa31b8:AAegJXrOImlkJwAJk3Sk2wLAVancWps8IVMppXxHY3AgTc7r5YbJfzBFmuQovJ29nfSdPTxuDZEGJHzkZztiwRq5/pNgehP8hGO/G1SNWueb8pG0fSHcz00/pVasFzdEzLNSOrhoeRPMZUmhyBS7+kTF8X9W4QBcf5crJllVBfXR7vFS7erPyfTPxJ5bpV7fyJQNRrC/wAdeoifqTey5B7Wv9+OecoTcEAD5lJBCZXqDv3j2WbG+yt/iFZN/GtLtWOWA6x+HZSpoVmzWsKOZHKgI2cBJBtnNbVqhsBffh9PvOzdUagoAT6I9pC+Mdf5DmgK1xJr5XsTm/jxuQawmguI7XEVgbqVtZIhzjE7ctvXzZ15BaKsF/OM=');
INSERT INTO "outbox_standings" VALUES(27,1799098730236000,2295045266617894464,1799098730234000,NULL,NULL,'edit/rest','succeeded','host:13466',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799098730238000,1395048812252135485,1799098730237000,NULL,NULL,'edit/reply','succeeded','host:13466',NULL,'9e45aa31b8:AAegJYHUSHfGHUuPzjCLbN12Zaugpa05b99bvGnUwC3bGEODGJ/CtXh7');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799098730215000,7298181719838362455,1799098730215000,3,'rows','by-hand',NULL,'["\u00029e45aa31b8:AAegJcyacug4LD+UB5xgwIwGE74PTVt6RI/ailE7J0vEyJ8tRAya","\u00029e45aa31b8:AAegJZnVdT+zsd8SLzvYCg3L10ykFFyV4f8oX9iUPyc/KjWxxJKI","\u00029e45aa31b8:AAegJWi0ePayULRDgPmtwS1B4njwd9FXPoq9+n4RcEyb/HySShqK"]',NULL);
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
