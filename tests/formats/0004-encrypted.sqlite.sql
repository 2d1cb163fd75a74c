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
INSERT INTO "outbox_arrivals" VALUES(1799170582262000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799170582264000,23,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799170582266000,0,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799170582262000,22,52,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799170582264000,23,54,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170582207084,9,56,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170582234000,19,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799170582234000,21,40,0,0,'rows',NULL,0);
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
INSERT INTO "outbox_claims" VALUES(7435502663163161351,1799170582178000,1799170582178000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799170582213000,'{"kind":"created","by":"host:9671","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(2988495825363682706,1,1,0,1799170582215000,1799170612215000,NULL,1799170582220000,'finished','host:9671');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799170582213000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799170582218000,2988495825363682706,7405716984436120090,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,2988495825363682706,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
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
INSERT INTO "outbox_effects" VALUES(1,1799170581988000,1799170581988000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'FF9E45AA31B80007A0397D7840312F4BB8920E9D44D18F371FA375D6014C711F58CA95E0964AF460F330E1DBAE6CD690041AA2E6EF0C7FAAB7C611C96940F81CFDC1AF87C328',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799170582019000,1799170582019000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'FF9E45AA31B80007A039FE1693AE092E3196BDE719FEA9209BC37A7D6C7CC2C6C38164AB5EDC4C6B2A5B215C2ECC491662A31B2B384F111D6F540A92359F0337C1AE47C2E8B8',NULL,X'FF9E45AA31B80007A039FB161FBB4D6F54EDC4011F6B26363D36D9EF0C44D26695C10A06512BEE79E963B4BD39E9BA34FBF5EFC4951835A84D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799170582043000,1799170582043000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'FF9E45AA31B80007A0394236E8B03447AA904347F58772472ABD01DD0213056B84187CA1A18BD3F26ABEC5DC74D02CA280E634EC1945B2F5BE649DBDE9A283AF7CE9C86110A5',NULL,X'FF9E45AA31B80007A03942250A56E0DDA6DBFB2D86D6D5789D9C6167EB53716E218A39C3C50642C29745C752468635D3723BE1A381418F82A24F3B',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799170582068000,1799170582068000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'FF9E45AA31B80007A03961AFFCF94ABCE7A144AA4B5575F3D0336A83359A6FDFC09DD34EC103785B4970FAA4EC9CDBCDA2E0E03E496CA5C367357409312AFAE8A0BCE217A5F6',NULL,X'FF9E45AA31B80007A039EB8E5BAEB89C6E417879DDA726E36A14476774BA14EF98398F6EF1C908B30F44F515CFCD484F05DB02BC6CE4',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799170582097000,1799170582097000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'FF9E45AA31B80007A03951B1B49CC39D4DA4A2B3E2FD2F85AF1748A018199858B0FD9CC58E5A1E5DBF15ED252166EB6BAE8B867FD3BF5A2E950C3C5B7E3EEF4B1E0C2CF01A46',NULL,X'FF9E45AA31B80007A0397FAD5E61BC9CD8806B067CD60A3D6DE8A58546EA63B3F15B7083A5CF770C995272C9DFCFDE64E6F911F8B61DFE',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799170582123000,1799170582123000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'FF9E45AA31B80007A039DA2B89D66D000BFC6C9880D175D165B441E14886B3716B281DE0E7D022725DC82FDBF45B33646C437DBF3F40F383D3C7966DBE2E0D6B78A821E2351B',NULL,X'FF9E45AA31B80007A0391D0E3FA0F406E1DAFE69A00605135EB27C89D609AF850BAFBC7E44860710458FFE3D10A9E98AD18428DC4777C1C31C',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799170582153000,1799170582153000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'FF9E45AA31B80007A0392C7CE1D6D9860EDDB12CB9D97A0625DDBB0E74850B2E70E794BE2906325A5029341FA9F386F7AA31F06E77DE74F68FFEB2F45AFCC47A2080C49EBE18',NULL,X'FF9E45AA31B80007A0397253C957C96530202F8427194E3EBB2641E64BB05A1DB05ACDDD627944149A91E132825744669D394F306564AB0354',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799170582157000,1799170582157000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'FF9E45AA31B80007A0390F6FBE08E05CB0477133DA63AE1D0E59DA9AEC45C9D1F6BF3134A8C8B2B5E54E1B4409C0A1DEA7AC49CD13FDC51CB4FDC52BF21D1E954405D019DF04',NULL,X'FF9E45AA31B80007A039FB454428E0EE39142691D04C1F3DD0016FC4C040A2A53B2D48079CA5F41D24277FADEAB124DE54B6808FB236B5',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799170582183000,1799170582183000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'FF9E45AA31B80007A03929A063E218503BCA02B7B7DFAEE8ADD3F1E031C541580699A576329E0BF85247BCE42174348D2B40D70CC19A5C53C5EFFC468E33C909BE179BB9E14F',NULL,X'FF9E45AA31B80007A0394BFC400047E4A6C5A67FF201240A922D9F49D4CF17FEE4121065B3988EC535D12E1BF305F6A95A24045CAD1F14DD',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799170582212000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',1,0,'ship','scheduled',NULL,X'FF9E45AA31B80007A039A9749E122D1B48BD71C065A24C02FF10142E0F41BAF63812727110AA2657413AC9A0E89630A8C2F06A2E1430A2587909CA8CCDA6C2A816B428EA2CC1','9e45aa31b8:AAegOSQDOWLdGGRnKmaYUlcdCoZSKZBFLdPoncEpAPtrATQ6VnN+cEdGiin+m15dEkIzTKaoI32BvHHaf5vBAT9vsXZ41tkpN+RHEHk=',X'FF9E45AA31B80107A0393BC2171D87B32193842247367D06491AE5FA36B9DBAD14F34D99BCAF9959',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799170582217000,1799170582217000,NULL,2988495825363682706,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'FF9E45AA31B80007A039823549A5ABB2D88FF3E7AC9E5391A9B80557ACC723739F1B09C21B0BB9DC8A31DBEB989B2314AD4D34026E310C9577085C43F2E27C05ED83408F8A72',NULL,X'FF9E45AA31B80007A039851702BD93AB5D8F65764CC5ECB2E9CC550598A0E40454D672A657475FF3DF3DB6A585CC7DE9823FC7A5A04270EDE1895D8A08D408F2E63C9D7E538F3B2D691AE75EF2FDC04DF0C9417B9509775FE060F011AB18AFC837',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799170582218000,1799170582218000,NULL,2988495825363682706,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'FF9E45AA31B80007A039D817AD62228282EBB1716F497201B12687807EB9F5BE1F0E23837589BCF4C5C36F8C0E8EA56C59AC837C5C03EB3B228338BFBF4616CF9057A35C6197',NULL,X'FF9E45AA31B80007A0395EA5C67A07AF5C26CDF9FD67C7D02202178F32A3B87FFD30FBD0B8739EC5C9C67CC133C2F5A870240C27764484DB4BE4EF39B076C0BB0E5195DF9440693FCCA6AE5C9780DBF19F4B25EDA737D28D39BC0E1B9712F49980',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799170582222000,1799170582222000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'FF9E45AA31B80007A0395DFB55451346349B1116092BD351D782300A01FC3A241E48CD1187BC667DC31F0C24A2327A0C2989423AFE6F5E930F0F6DE400BB612054AA80A76BE6',NULL,X'FF9E45AA31B80007A039FA83A92FEAC08A79CB4F45531F41E2FD2489BF04F8AFB31C296E0B878860',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799170582226000,1799170582226000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'FF9E45AA31B80007A03976C5377933D090DF21FA8A6C24F9C27835A3663343F593F66231C50C315607DD133CA7E04C4326E9B004E18B6524DCA6EC30AEC16B5499BBBE73602D',NULL,X'FF9E45AA31B80007A039FFDA54597B41246AD2DFD7257C1DC7B4686C900C4414B1C5E5E042673676',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799170582230000,1799170582230000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'FF9E45AA31B80007A0393C9F016D46A56D3741740E79BB23B6BA81F4DD631F93594955E912B42F018A34CDCA7730372FC18A407645B810D4C145F76AAB146BBB5236277BAB66',NULL,X'FF9E45AA31B80007A039CB4BB5FB2AA32D55EE80ECC6F83775E436EE83C60990CC50233E0319C6E9',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799170582234000,1799170582234000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'FF9E45AA31B80007A039DB86D089F22288B0556C4E60BD5740944C7E0B4C885C276C75181B3AA3C81C7D8E8B33C67F3A059A532E32344C3A431482679DAE68A88DB46A4843CD',NULL,X'FF9E45AA31B80007A039FDE78CB80F8606A6E9C2F205CF1C9A2DEA36793A291E0318BADD12691634',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799170582234000,1799170582234000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'FF9E45AA31B80007A039E95F6BE06AB4E19E03517A92311FFE7752F62EC18575941F0C987B13DD04BD5CC88211F86808AF718970F1BB62D452E6F5C16ABF8E7C8573DD31E001',NULL,X'FF9E45AA31B80007A0392AADE05A94E8E8902CC18DDF726EA453AD0ED4080FB9EF144A199A9035AD',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799170582234000,1799170582234000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'FF9E45AA31B80007A0392D1DF1040679542428C3E13870AD5ADDDB2357EBB10E3EF68CFB6C8BCE735470F5D8D881F801C66A92903EC9D12B0EB82756EBFE2E1877BCBCFCB1D5',NULL,X'FF9E45AA31B80007A03917CA817E26AA406834B25908DCB165A8A027E67D98CBDD7EF713C9F99C2C',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799170582234000,1799170582234000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'FF9E45AA31B80007A039F429A29184CAF978F9F6B2AE6E57F46F221C54C2EB7CCBD7E6F87BE2D356A481E841D5E927D9FCAA10F628185049B00B655A501757EDC6B49668C324',NULL,X'FF9E45AA31B80007A0399E201815E615762982676853D9C06EEA76CAAB29BE8C390F77098684746D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799170582234000,1799170582234000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'FF9E45AA31B80007A039B215C4E474BB371B44AF07DCB527A0EF7F2F118A5CD1DFEE4DA1090D5CCA80D32424BE0DFD586CDC6C7536514621EFE16C42840EB5B1D9A79523BFAF',NULL,X'FF9E45AA31B80007A039A78B0A21E30BCAFE1DF4B42326A93613B60CCCA08E6BD14151970C745799',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799170582234000,1799170582234000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'FF9E45AA31B80007A039D21FEA1720F2808C1E069367E2DC41AB87E4CBCDC3A3CCFE942F25D7F49728BF09498D973B1D6ABA7D8F609B4D0D8634A385F89EB2389F68224C9075',NULL,X'FF9E45AA31B80007A039E1EB744206E7106E01F7894FF2AAA92519D4656DA7F20A9BE1087CF1E99E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799170582262000,1799170582262000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'FF9E45AA31B80007A0391579A84EBF647ED7F20F8F7C8F542B8F445665C1F33AD99A057D7E1DB07F5904D68A9C3260FC3A001D4EAFC740BB282A53E4346BB4AE5762E6BDDA8D',NULL,X'FF9E45AA31B80007A039EDA1DD5A2E13E07D16A3B15D2BF83A96A9D4DC6C1FBD2C8DE68A2FFAC16765437BC615016CDFC3B43185','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799170582264000,1799170582264000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'FF9E45AA31B80007A039FAE77BD436365A080325F5566E34A8530C672ECF4D7775ED7DBF2A0E654E217D5F91D8CECC796B66A8B8D86BA8B02C75A871982C6A9FD5A52CB92958',NULL,X'FF9E45AA31B80007A0397D60FC86496F23CDE6AE22D15D5E52D608D9351DDDAB955F5A3E5475F668C5835545EB09F0F51F222B837256','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799170582267000,1799170582267000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'FF9E45AA31B80007A039137B5FD88F6E9803095931A23CB6EB88FBB15F35253FE422C3B986F3173D467C3AD1698A7E21CDF120560978E0228AEA8D060D5AD1DEC80FC8A67991',NULL,X'FF9E45AA31B80007A039679BC8B40215D6F80BA7CD857D52AC4B6F51F01B48D219894AC00CA2F25855F3CE20B6D540453A27CB4B','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799170582269000,1799170582269000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'FF9E45AA31B80007A0398FE45E7D0900F6241FBC7E27D892073F281DDDE87AE084DF844FB95FCE1248DEE321D8A668CE4AD0B1643F97D73FB34F7F10837ED2CA90726567F80E',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799170582303000,1799170582303000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'FF9E45AA31B80007A0398D54BC0AC41400F1C479C2D3860BF6FBD7B609AAAE5DF4C3FFAF157A194A4B91AEB6E38400EEEEA757BE796FEB6EBC0959B7D3B0B3528373815CCBC8',NULL,X'FF9E45AA31B80007A03927AC30E589A7AAF143A4FB02B33946903A9F67C996FF63F4BED876B3B1DE',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799170582308000,1799170582308000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'FF9E45AA31B80007A0394075EAF0BFAC43942578900B44675A94C030DABA3AB81B423B7A3827A5F59E39BA5A76E9213D59AF0C9C9FC79EF009857E3CDAA47700C1215132B2E8',NULL,X'FF9E45AA31B80007A039C8289C849B1702619A563B90769F667B687200D4A99DC4D8931CC2F86962',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799170582312000,1799170582312000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'FF9E45AA31B80007A0396D7BE1C3C245C464B1CC2D5E4F3C47DF61CC11C8E32054B4ABC7C042A1382241F52EA6DCF28C1871AC769971831678BC16AEFE22DF99B31031BB21BD',NULL,X'FF9E45AA31B80007A03949650CEF5EC935BEDCC4A334E4E47D855EDCABF8A397FEE46AF810F9D3D6',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
INSERT INTO "outbox_encryption_keys" VALUES('9e45aa31b8',1799170581984000,NULL,NULL);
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
INSERT INTO "outbox_erasures" VALUES(1,1799170582270000,1799170582270000,1799170582293000,1,'operator','asked for','subject',NULL);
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
INSERT INTO "outbox_events" VALUES(1,3,1799170582066000,1799170582064000,3819816253652006728,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799170582095000,1799170582090000,6062885913540372762,1,'rejected','running','failed','by-hand','9e45aa31b8:AAegOUSXFegkHhgnPNhogoM+5i9Ti//u8HGdkwX8adi73BfuHFl51Q==');
INSERT INTO "outbox_events" VALUES(3,5,1799170582121000,1799170582119000,2001881299094196537,1,'unknown','running','unknown','by-hand','9e45aa31b8:AAegOZzheGbAaGxiFuBPIqvRAJFacK58MsBQiUEMNNtvNbKcfT+VVw==');
INSERT INTO "outbox_events" VALUES(4,6,1799170582147000,1799170582145000,4633476840761834223,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799170582150000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','9e45aa31b8:AAegOajJaEWKKJsr4dWiEZmGB7ZrsO1aqsJth3GLJhiIABT2Peb/DiNw');
INSERT INTO "outbox_events" VALUES(6,7,1799170582155000,NULL,NULL,0,'cancelled','pending','cancelled','operator','9e45aa31b8:AAegOSg4Lcyopbwp6BUhShqhpIAdH+ClcDFit6TcBuZDxsKHLtAygrt6');
INSERT INTO "outbox_events" VALUES(7,9,1799170582207000,1799170582205000,7602748733228202518,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799170582227000,1799170582226000,3429557489754482358,1,'unknown','running','unknown','host:9671','9e45aa31b8:AAegOW2ObmfSui/JsgidzmnsNuv+zBPF00jLsdombZ/xOkOm0jFYEG3q3c/KpC7GD/kMoAB5NP30uZo1agt2ICVvLA==');
INSERT INTO "outbox_events" VALUES(9,20,1799170582271000,NULL,NULL,0,'confirmed','pending','succeeded','host:9671','');
INSERT INTO "outbox_events" VALUES(10,25,1799170582273000,NULL,NULL,0,'erased','pending','cancelled','operator','9e45aa31b8:AAegOfIQJAVFKKz/E8QpMm0S78UNwPSXrLr1PxAVBh31GFBvWY4LEBo=');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799170582258000,1799170582258000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799170582258000,1799170582258000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799170582258000,1799170582258000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799170582271000,1799170582271000,NULL,0,'rows','succeeded',NULL,NULL);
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
INSERT INTO "outbox_inbox" VALUES(1799170582218000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 10027633');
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
INSERT INTO "outbox_job_files" VALUES(26,8408034177661653953,0,'test',NULL,X'75A674409485A58C8A372F7ADFF75472448B89C1871300B6795AA45D7DB4406404EBD3F0AB4D5F9D9879204E2EB5DE94261D662D9FB600148CD554761ADB4A58D2CDC63523DDC76FB83E98E090DBF12429244F2B6557CEADC6D47687F605F2526D6328B7F14E6AB425B32B8D84773354A5D0FFEE6DE2BC9A7C08327298BF26551F8B953AE94B15F199FB260E6CB682D01519DBA6B7FA');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799170582310000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799170582298000,600000000,0,'edit','e1',NULL,NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799170582262000,52,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798565782222000,1799170581958000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(1917168030592350256,1799170582312000,1799170597312000,0,'host:9671:376910e0',NULL);
INSERT INTO "outbox_marks" VALUES(9191361044400985010,1799170582308000,1799170597308000,0,'host:9671:376910e0',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799170582210000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799170582266000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_prune_mark" VALUES(1,1799170581988000,'');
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
INSERT INTO "outbox_secrets" VALUES('digests','9e45aa31b8:AAegOVPGDf+t/dGAFiaznk4o4j1YcHxkzegqdeVFTPOWZSsWjqp+o1s25OQhpOm2tQIf7siibwgUAtUwLj06jT2Q8HwBvVn5s4onBzPBo0uk1X9w9QcFFqL3Tao7prEF');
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
INSERT INTO "outbox_signals" VALUES(1,1799170582296000,28,'7a2407bf-c764-4760-893e-43da8830d9fc','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegOSz5DqakVhtNayNzca3nwWWDkpDsk0pYQGM3yCwthKck9cE=');
INSERT INTO "outbox_signals" VALUES(2,1799170582297000,NULL,'8674e501-f6c3-409d-ac4f-dbde0a465595','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegOYW/Ed0Nxm+oLSj5D2qtl4M1eAmFU0dxuD0KKuDnUkN2BUjwXQ==');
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
INSERT INTO "outbox_standings" VALUES(1,1799170582014000,6883768729792002540,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799170582042000,517492997341394499,1799170582040000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799170582066000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":3819816253652006728}','9e45aa31b8:AAegObeAYYyOxlekFo5KwJhqZqjc8HS9m611E8XdCcts0+X7zD4FI1Q=');
INSERT INTO "outbox_standings" VALUES(4,1799170582095000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799170582.09,"retrying_since":1799170582.09,"error":"\u00029e45aa31b803987112:AAegORoT584TvE9Yg6Sq/1PdZi3OnSH09erOeDbSPqVNhKCZjEfzSQ=="}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799170582121000,NULL,NULL,NULL,1799170582121000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170582.1210546,"doubts":[{"claim":null,"began":1799170582.119,"ended":1799170582.121,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170582.119,"retrying_since":1799170582.119,"error":"\u00029e45aa31b84db0464c:AAegOZ/qGXiZjYO30+Qooer5xTqR0gMCfMa0umLdvdMNGoehu2+Glg=="}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799170582150000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799170582.1470532,"doubts":[{"claim":null,"began":1799170582.145,"ended":1799170582.147,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799170582.145,"retrying_since":1799170582.145}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799170582155000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799170582207000,NULL,NULL,1799170582207084,1799170612207000,'refund','pending',NULL,'{"attempts":1,"due_at":1799170582.2070837,"doubts":[{"claim":null,"began":1799170582.205,"ended":1799170582.207,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799170582.205,"retrying_since":1799170582.205}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799170582224000,148488523528492835,1799170582222000,NULL,NULL,'charge','succeeded','host:9671',NULL,'9e45aa31b8:AAegOR/yTuDyu+tc7SnFGBGHDYMN0+hito2J0EcllGp3DBp+8qRhnpJMAMz/jqVQLA==');
INSERT INTO "outbox_standings" VALUES(14,1799170582227000,NULL,NULL,NULL,1799170582227000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799170582.227,"doubts":[{"claim":null,"began":1799170582.226,"ended":1799170582.227,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799170582.226,"retrying_since":1799170582.226,"error":"\u00029e45aa31b808904bf5:AAegOdALqibxo9uYHNjjhWluqhQq+nKUUPEEPGebwa99XVJ8i8aaB4R3ap+ixaOy8EHKB2qGzu8JBKSu7neMGVY45w=="}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799170582231000,1014596163199359832,1799170582230000,NULL,NULL,'report/extract','succeeded','host:9671',NULL,'9e45aa31b8:AAegOYCEPjJ4GXmRHJTKfx71lUtKnrj21DwnrIiOjgmnNauoTz0=');
INSERT INTO "outbox_standings" VALUES(24,1799170582267000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799170582271000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','9e45aa31b8:AAegOSFw8XZ8qtCOu+oqWlfr3QNDWxwwebzp7OXp9VdTF/wq7t3wNfUt1Q==');
INSERT INTO "outbox_standings" VALUES(25,1799170582273000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799170582306000,3953406514945237356,1799170582303000,NULL,NULL,'edit/write','succeeded','host:9671',NULL,'9e45aa31b8:AAegOfdherfaum3bmenYgg2X6xvILPUcN2mrQMnEyiO2/25V/mNx+X0SPFtFNZB5rfn06XWI9XhpmnsGP4nARi/Yi/wIWzWR7WSiF0wDj92YsxaemqXK8xh8zjfIu4sJ3qsYVBUtSqkt58WXGoUimcaZ59WtpgLcvbgvlqgjRhD1cVwu5FdVI3PAbNV1szrlFaoxcNN+KFg3qmc5ppMbJ2ua2ntKDRVsoaI1Y2J77R6CS175ohENFz16HYWQx/bmukufAw8vGA2E7w1MBSv7VSguj5XwyGHwzBX4rhtz1Fr3H8y/gpuy+MTQikMBNvXHU83w3ruZXKI4Gud6IdfeyF+GyRU8XxtyjJDamNi8yeua8REb5Lt3GOkk');
INSERT INTO "outbox_standings" VALUES(27,1799170582311000,9191361044400985010,1799170582308000,NULL,NULL,'edit/rest','succeeded','host:9671',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799170582315000,1917168030592350256,1799170582312000,NULL,NULL,'edit/reply','succeeded','host:9671',NULL,'9e45aa31b8:AAegOQCdKS5C2R9henbxKD3dk0Zs+v/HThF6Fw8mGs7zcM35vCGDJeMo');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799170582258000,3330570032844587027,1799170582256000,3,'rows','by-hand',NULL,'["\u00029e45aa31b8:AAegObQ+H6loNij4kN3/ctA8yCajp+sBa9sgPu9QtNtBGWEBNz8/","\u00029e45aa31b8:AAegOYJkQsPADu6w1x97MCkR+I2T4v0HQFVH4A/cQNiN86yxqJiw","\u00029e45aa31b8:AAegOXjrcuJu50pZUseIT+niLLrpWWTdYzx7untsgON3aRAtPf17"]',NULL);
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
