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
INSERT INTO "outbox_arrivals" VALUES(1799100659619000,22,'hooks','acme');
INSERT INTO "outbox_arrivals" VALUES(1799100659623000,23,'hooks','globex');
INSERT INTO "outbox_arrivals" VALUES(1799100659626000,0,'hooks','globex');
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
INSERT INTO "outbox_backlog" VALUES(1799100659619000,22,52,1,0,'hooks acme','a',0);
INSERT INTO "outbox_backlog" VALUES(1799100659623000,23,54,0,0,'hooks globex',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799100659546071,9,56,0,1,'refund',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799100659591000,19,40,0,0,'rows',NULL,0);
INSERT INTO "outbox_backlog" VALUES(1799100659591000,21,40,0,0,'rows',NULL,0);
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
INSERT INTO "outbox_claims" VALUES(4326030239212307965,1799100659507000,1799100659507000,0,'ship','by-hand','{"target":"here","timeout":0.001}','[8]',NULL,4);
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
INSERT INTO "outbox_cursor_changes" VALUES(1,0,0,1799100659553000,'{"kind":"created","by":"host:31980","reason":"","before":null,"after":{"source":"crm/contacts","schema":"id/1","position":0},"verdict":null,"effects_in_range":null}');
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
INSERT INTO "outbox_cursor_runs" VALUES(2349653582907990538,1,1,0,1799100659553000,1799100689553000,NULL,1799100659563000,'finished','host:31980');
CREATE TABLE outbox_cursor_steps (
    cursor_id bigint NOT NULL,
    step bigint NOT NULL,
    at bigint NOT NULL,
    run bigint,
    written_in bigint,
    position text NOT NULL,
    PRIMARY KEY (cursor_id, step)
) WITHOUT ROWID;
INSERT INTO "outbox_cursor_steps" VALUES(1,0,1799100659553000,NULL,NULL,'0');
INSERT INTO "outbox_cursor_steps" VALUES(1,1,1799100659560000,2349653582907990538,238640529655267174,'42');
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
INSERT INTO "outbox_cursors" VALUES(1,1,2349653582907990538,NULL,NULL,NULL,'sync','','crm/contacts','id/1');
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
INSERT INTO "outbox_effects" VALUES(1,1799100659248000,1799100659248000,NULL,NULL,NULL,'761888dc-8d62-8924-8536-e15b98f43d98',0,0,'ship','',NULL,X'FF9E45AA31B80007A0267B576F84E5BE7630BB3043B6262E3344DA9BA60FDCD2D520B4E83289C55B2DC353DA84DC53FC051A89B575484571EC6C516A7A3C912DE3EEE34EAF2C',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(2,1799100659296000,1799100659296000,NULL,NULL,NULL,'416f9196-4e82-886c-8e29-2c76454bd484',1,0,'ship','succeeded',NULL,X'FF9E45AA31B80007A02623C81B4C5CEEE3E61206B023D9849BDA68A1CE703B94F94AFAC54E78056E4E0915E33B402E5EBC88C95F3C9A4DD2AEB0C776B8FD0A37007A94A7A5C6',NULL,X'FF9E45AA31B80007A0261A7FA3BBE4481727C94DD29FC5CB1ACB1AF1421F29AD790A59FE488239772EAA3BFA042BFAA0E728D5E18D0AAD3321',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(3,1799100659336000,1799100659336000,NULL,NULL,NULL,'78b55137-f6f3-8b98-a1de-1871468ab823',1,0,'ship','with result',NULL,X'FF9E45AA31B80007A0269E2DE28F66C863019F71C7ED2D2154E83976CB774F98BE569E46D147943D8ED885F9877C5337CF21C317AE1213314CDFA0B7315077E2F6F136524B4B',NULL,X'FF9E45AA31B80007A0262A292DD1F228E4E656B9E1D2169DE74DD4CF784DBFB3F6720FFF59B348663122C98B63312E20433D74580338A839B0354B',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(4,1799100659369000,1799100659369000,NULL,NULL,NULL,'5896a692-c84f-897c-ae3c-a370bffa3794',1,0,'ship','failed',NULL,X'FF9E45AA31B80007A026D21BCB7CEAD3A27B452334AE421BAE00895C3F5E486D99D11D154ED110201450944CCCC0F96F0AF3CDC59156F7D5047FAC6E17A957C0017F3A7A407A',NULL,X'FF9E45AA31B80007A0264BF4BEECB389EE060F965BB067E316713664A522E3F61CDEF3D8BAE153C51047F694E88119FBDBE1D5DCC262',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(5,1799100659399000,1799100659399000,NULL,NULL,NULL,'9b9ebb1d-3a4b-814e-b5eb-96862f69aa07',1,0,'ship','unknown',NULL,X'FF9E45AA31B80007A02600D2FF27625B9142F39849826DBD3BA2D97AAA9D9088352627D192AE605BB47ECD47FC869EBB2997F290EB26760BDD727B29D3BAA6BD5885514F9F44',NULL,X'FF9E45AA31B80007A026F0D3CE29A5533A29D42B5264F0CCA58D67466C6C00A1954472D71DF06C58F2532D6F19AEC3900013007C133BC6',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(6,1799100659431000,1799100659431000,NULL,NULL,NULL,'48181dbe-2599-8b7e-9cd9-8ed2ca1934d9',1,0,'ship','abandoned',NULL,X'FF9E45AA31B80007A0266BEDF9D59DCD1AF48BC3454E24D5D844676B2472E4A57CAC8A4597876ACEF5EBA2BF01D4F6963B58A8BDD0B71FEAAE85E47907512BF4710EFD64329A',NULL,X'FF9E45AA31B80007A0268D3369BE08C2993996FF84BCB2DF40FC76273311DC02814DA5BEDEE2B3AC32700B220FB12B649A8BF8723E8D4B6067',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(7,1799100659475000,1799100659475000,NULL,NULL,NULL,'dee9fe20-d106-8cd5-aa73-3e2b501e02b5',1,0,'ship','cancelled',NULL,X'FF9E45AA31B80007A026CAAE6D007BC73925E71A134112E79D761DBC063DEDE7E661F17044523B9C189B84624608958A9870681451951350A97243A2244FD803127EA3C38925',NULL,X'FF9E45AA31B80007A02639F8595E5D12D069C39D4FCE18F3EE213A65988B257D0799EB7B3DE15F7A2D807591DF32DBEBD5B5063E4C0582FAE9',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(8,1799100659482000,1799100659482000,NULL,NULL,NULL,'5ca4fbe1-848f-89f8-acf7-9673e10a09c8',1,0,'ship','claimed',NULL,X'FF9E45AA31B80007A026F6653E645F805ABFBA4617CE261F683364C7A2D2768B13FADE895CCC6AC32BF8D15CB1B5FC0AE952664BC0952007211B7EB8F87B4B37BAC3543C5678',NULL,X'FF9E45AA31B80007A026375B3966FC7FADF1B576C1FC40407A2D41FB2B6B20B7B5FF10E872E9D8AB2DB7337B79789894299849AB590FDE',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(9,1799100659519000,1799100659519000,NULL,NULL,NULL,'24ffb583-c490-8941-8149-2f8fdfe45a52',1,0,'refund','in doubt',NULL,X'FF9E45AA31B80007A0266E5052E27A75BA0BD45E6B4A48A77E34FEBFCFAE1066EA2BDAE77E4FA8518E1FE1AD1D8DCC18633F90D648C6F7BC0D54F9BF217DA8C18A495FDDFEAA',NULL,X'FF9E45AA31B80007A026C7CC5E9E5BC2C2635F1E9EB37A379099A27D313BE94E3137F3A04548C5A14405A4B6B63923EEEE5B6D3BE1EBFB37',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(10,1799100659551000,7226582400000000,NULL,NULL,NULL,'6bfac5e3-59da-8633-a730-0439c9275da5',1,0,'ship','scheduled',NULL,X'FF9E45AA31B80007A0260E8F2C0DEFDC77E27708922923BB1B8F8F0F6F55F859A8DE7A29C6B4E10E7FE58AE6425761B19F6340FC2F7FF0F335E509D027126910AEFD5FF39635','9e45aa31b8:AAegJsjRSwuROMH0odRymwOZkSQSX2q0Rp9mQe5mWjJzXtU27puFiFJKwcK/DMsQL40/ZSZULIMKTTBS8TFvcjfGWdZN/9CniTanIuY=',X'FF9E45AA31B80107A0264A704D321BC882DEF60F2B3B941D02E489A0E711CD6BAD26520200DDB629',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(11,1799100659559000,1799100659559000,NULL,2349653582907990538,0,'ebc79b70-04bb-847b-af29-16d0fea7ce07',1,0,'ship','first','order:42',X'FF9E45AA31B80007A026AFBE6D4457E599280EA8DBB668EBBE740C1447766E042C43FCA14C45A40EC2947A78C73DBAD7E1C52AEA324822296396A1030375BACC91A1DAAE43EC',NULL,X'FF9E45AA31B80007A0266C3010293EDA8A67E6292AE960790CBBD1F5EE6BCA12656482BF29F3AC8103653D75EF6AC1188A4DBF1E185BB8572B1C5B5EEE74DF50B1DD4CA8697017EB30D693F0A5054DB584869CE815F71BF7BA776235ACD93F909D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(12,1799100659560000,1799100659560000,NULL,2349653582907990538,0,'2076bb09-3090-8b26-999b-d4440f12ad2e',1,0,'ship','second','order:42',X'FF9E45AA31B80007A026199D982674CE7F23404A8678331F701FBD92E1BC8F388F49C73E2521A489F9D784A0337F61A3983602166EC6ABDB0473C3C1E3FFBBE24EE2FD3D9AFE',NULL,X'FF9E45AA31B80007A0265350CA01F06891404A3F7948B314F662880A118FBE890B4AB30BD4714BE3C3A2667BC3F14D9EB19CD3392ECF77785CDE6C8DC0C0D0E737E2CF104AE61DE22528FB0BFE76C6F73E04DEF7C0DBF93C16330BCA7F2C22A94D',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(13,1799100659567000,1799100659567000,NULL,NULL,NULL,'6faf5119-8b06-8c21-96d0-70b2cdfe967a',1,1,'charge','paid',NULL,X'FF9E45AA31B80007A02696BB4E81E31A1B3632390D8A0FBE2F08BB177A0D945816490EBB99514740754101446BA3A60A6D86E5C22250E0761A285D3CFEC71A7D83E3C5AE7204',NULL,X'FF9E45AA31B80007A0269B2817C2D199CAF3ADF51328048E99FC2F2EF9DB4C88EB9873EDA4342904',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(14,1799100659575000,1799100659575000,NULL,NULL,NULL,'895a90d6-b621-841c-a832-7c7c030bc645',1,1,'charge','lost',NULL,X'FF9E45AA31B80007A026525EC49C06A663C1062D286D04413DE0522A7DE86F952FE9CCC2548C962B4C10D4CF86CFB8FF6BD7E210F2FB907515A1B7517126754F61A651EE5909',NULL,X'FF9E45AA31B80007A0260D232E0C89F2E841B5F082C804B6969AE1905F482CA7434A8FE9F12E2883',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(15,1799100659584000,1799100659584000,NULL,NULL,NULL,'b4f6a515-6358-834a-8653-ee5cfb5ebedb',1,1,'report/extract','r1:1',NULL,X'FF9E45AA31B80007A026D0FB7C135CE4B889D010C93D3E2E1B950DF4FFF352283820124235848DF42DFBE9477E581DFC8EB1F7599E3AB58E2E2A60C290D015C365596635821F',NULL,X'FF9E45AA31B80007A02640FE973802D5DFA71CC4AFC9913D33E68E7F7234253D58EDDAD257E44A66',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(16,1799100659591000,1799100659591000,NULL,NULL,NULL,'f558066e-50e0-8e08-8add-ca042207eb20',1,0,'rows','0',NULL,X'FF9E45AA31B80007A026A367ACEFBB436CAB8C2C091F841CA0EC3205B1E9FCBCDE312504C438A26E8C7084F79B856EFCA84D2FA7BF9F7DDB2FCD1AC5D98F4D8AAEFB3ED7887C',NULL,X'FF9E45AA31B80007A026F484FD0A786764E030D9C29E1FDFAB4D166DF302F463D49D5C3B9CE14401',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(17,1799100659591000,1799100659591000,NULL,NULL,NULL,'233f1afe-3c76-86de-92e4-78a14e86f610',1,0,'rows','1',NULL,X'FF9E45AA31B80007A02638167E98BBBC557EF898FD36BF2554104432F3DA70BA558FCC909E9B11BDE4559E217DE0AE5C546C4E70F58E25B91ADEA68B0CE2CA0DD560116B8063',NULL,X'FF9E45AA31B80007A026F6B86EE94FA88DDD09E63B3A34D37B4A69B63C13735170CA1E0C788FE0A7',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(18,1799100659591000,1799100659591000,NULL,NULL,NULL,'4c6bedc4-3ea6-87ee-9f7c-1cd851d8d05d',1,0,'rows','2',NULL,X'FF9E45AA31B80007A026F6DE4A2C80D21FBFCFAE9FB7DC50E708FD1DF0466DDAEAB9828990AB1698898B3F1D40DE8DE005FAAD417B25545D6CBEEF43EC49689BC3C3AD73130C',NULL,X'FF9E45AA31B80007A0265A0473BC1AAAEE9146B64A0156849EDD691D24D11D85787E0A2764509892',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(19,1799100659591000,1799100659591000,NULL,NULL,NULL,'2a77c55d-bb56-8759-96f1-cbfccc9098cc',1,0,'rows','3',NULL,X'FF9E45AA31B80007A026AA28D1EE6B18C297C94C1180A8F740C87D7C830540CB94CD7F87E4EB1EA14972D083C616CFF678A9F6E55A0DAEC8E33CAA8B10037717F7F2F8FC9483',NULL,X'FF9E45AA31B80007A026951F34437FC2F595BE95D95A09F7DA21B7C0F11DDBA68A15BFF3CA77D1F1',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(20,1799100659591000,1799100659591000,NULL,NULL,NULL,'6b68b378-ddc1-85f7-a828-8999d6073895',1,0,'rows','4',NULL,X'FF9E45AA31B80007A026E9297D2C5F50E7C6B3731D8B2853CCC6EDBFA4E9C8B4899C9481EE9D69A9D475AC38D3165CD2D6F8991FD028A15F341D135EB5965DC68BC990E46263',NULL,X'FF9E45AA31B80007A0261404BCB6751C604EE333EA943AC5FA498B5CD3C472315001A1E8853525B1',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(21,1799100659591000,1799100659591000,NULL,NULL,NULL,'2b9e1959-3c15-89e6-89a3-29aaf3560f15',1,0,'rows','5',NULL,X'FF9E45AA31B80007A0262BA6DF25AA73195F5732D9E5207A52C4B727B077B7909371819AAEF064AE28EFA1D2BA534C227057D1B24FCF8B9B3A95BB3D033E080E7D8A6EC8DFE1',NULL,X'FF9E45AA31B80007A0266911877950979225A78CAE29823C4C43D3511E35C8F9CFF8ACEEF00C8C25',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(22,1799100659619000,1799100659619000,NULL,NULL,NULL,'eed3af53-8259-8a70-8b51-9338da1e3f58',1,0,'hooks','free','a',X'FF9E45AA31B80007A026BC6FA142D51F35F739AEA4DDA3FA25003D7363F9918CEC84D55A9A3959C33C09EBBCC0D667A4B433B619B9866256CB9E3926B3D9F8565D6E8B5E5B08',NULL,X'FF9E45AA31B80007A026B6AB1ABA6EDCF2B898E38EF5DB1BB24E724914053DAB0CD27122DD1107E51995B42A946F1222BC59721D','acme','ann',NULL);
INSERT INTO "outbox_effects" VALUES(23,1799100659623000,1799100659623000,NULL,NULL,NULL,'02459c1c-3f32-8de4-a2a8-16a0e552da34',1,0,'hooks','paused',NULL,X'FF9E45AA31B80007A026DF5A9C1C2611653AD99C3E224B4BD8A5D880DF28AB6B9B112A5B2B2D9BDA0BCC125EAB10BC82AD5C303F4D04953C51547B30511C6E907069397BC873',NULL,X'FF9E45AA31B80007A026F1C5AB10CDB344846A66CC3920E062472885D3B8C6B4DECF468A18A7AA631A3235CB0417E87A679C201848D5','globex',NULL,NULL);
INSERT INTO "outbox_effects" VALUES(24,1799100659627000,1799100659627000,NULL,NULL,NULL,'c470470c-e34c-8748-8e85-a14f0d0b5c54',1,0,'hooks','held',NULL,X'FF9E45AA31B80007A026190CF6F05D54FC27D8E1E05B3D49B5401BDEE427D40FFBF9B5D7338C47EC3108283315B28BD42C87DA082CE7F11A08337876A16D11EE24334FF7337A',NULL,X'FF9E45AA31B80007A0269E5289DC33F83312C106B5540CFC6F0A598F77B10CB391149C99FECF0A9B4610C09295C8BAB41994A29C','acme',NULL,1);
INSERT INTO "outbox_effects" VALUES(25,1799100659630000,1799100659630000,NULL,NULL,NULL,'8adc56d4-c7be-8f0c-8812-16a4904fb937',0,0,'hooks','',NULL,X'FF9E45AA31B80007A02664E99A7ADC731A4AFE7AAF5C2EA2819B6457F7A83B34102F256D1BC9FF4745104D81FE1DC76FC2758BB46FADE7AD0C1F99221B9985EE2DAD532748B5',NULL,X'',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(26,1799100659720000,1799100659720000,NULL,NULL,NULL,'1fea5c8a-658a-80d3-b4ba-8c7ec5b53689',1,1,'edit/write','e1:1',NULL,X'FF9E45AA31B80007A02660CED6ECD50F56390592554B9558F7B5D0FE6DD29312F410CC30FB5BB76F563F4EB32CB7D1F3BE83251E18E1E29EF04697C2F175A78318744F957263',NULL,X'FF9E45AA31B80007A026E391F2FDB176188B45ADC67EA22E05932B6FF2732728A5EFAE6D71BAF1D9',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(27,1799100659746000,1799100659746000,NULL,NULL,NULL,'b8370cd7-c3a5-80e7-b47c-21470fd6436c',1,1,'edit/rest','e1:2',NULL,X'FF9E45AA31B80007A0261BE1763934A01FE07718F73114E3B84A35FF7AF8B34D6648E1B74567921F878B7872D5C16264B3CBAB3818F0046D7F6B60817D740618AE6804EF0309',NULL,X'FF9E45AA31B80007A026A4EBDD5911C21465F267F9A751784CD0C71B2502059161E1E0195CB6F54E',NULL,NULL,NULL);
INSERT INTO "outbox_effects" VALUES(28,1799100659771000,1799100659771000,NULL,NULL,NULL,'0ef6cd42-3db6-8e43-90ba-95e09a390dde',1,1,'edit/reply','e1:3',NULL,X'FF9E45AA31B80007A0261D8365554657D761C6F53DDD62036B8F99DDF593F5AEAD610C416DDD9AB739A5330AAE30B063E60710FDA46C1756D08E40652D58B24C8D2164813060',NULL,X'FF9E45AA31B80007A02628AE613804DE0004D672105A73E93172BB86F76D754E936C89B3041BE826',NULL,NULL,NULL);
CREATE TABLE outbox_encryption_keys (
    id text PRIMARY KEY,
    added_at bigint NOT NULL,
    missed_at bigint,
    missed_by text
);
INSERT INTO "outbox_encryption_keys" VALUES('9e45aa31b8',1799100659235000,NULL,NULL);
CREATE TABLE outbox_erasures (
    n integer PRIMARY KEY,
    began_at bigint NOT NULL,
    ended_at bigint,
    effects bigint NOT NULL DEFAULT 0,
    actor text NOT NULL,
    reason text NOT NULL,
    filters text NOT NULL
);
INSERT INTO "outbox_erasures" VALUES(1,1799100659643000,1799100659699000,1,'operator','asked for','subject');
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
INSERT INTO "outbox_events" VALUES(1,3,1799100659366000,1799100659362000,3693867963816297610,1,'applied','running','succeeded','by-hand','');
INSERT INTO "outbox_events" VALUES(2,4,1799100659395000,1799100659390000,265210864603148920,1,'rejected','running','failed','by-hand','9e45aa31b8:AAegJmhorTmTbxATooDzm5d3w28m7vWv1rdkjB3L9qw3e1GwEkEhFw==');
INSERT INTO "outbox_events" VALUES(3,5,1799100659426000,1799100659423000,1040521395368884851,1,'unknown','running','unknown','by-hand','9e45aa31b8:AAegJoQgTlw8JRQ4In1pUHWqboF/eqgdt6R//fdjWS/d46mxtUyaWw==');
INSERT INTO "outbox_events" VALUES(4,6,1799100659462000,1799100659462000,8603236331252918838,1,'unknown','running','unknown','by-hand','');
INSERT INTO "outbox_events" VALUES(5,6,1799100659465000,NULL,NULL,1,'abandoned','unknown','abandoned','operator','9e45aa31b8:AAegJvNqz4Yp4dD9IH85n76Uea9v2dXWGJBlwXSUbjtE/dM4vxX2WlYb');
INSERT INTO "outbox_events" VALUES(6,7,1799100659477000,NULL,NULL,0,'cancelled','pending','cancelled','operator','9e45aa31b8:AAegJhDCZ9dtg+WNUJl/G/es81ZzePJ/2ejwWnEMO7W2/zfd9ri62FE8');
INSERT INTO "outbox_events" VALUES(7,9,1799100659546000,1799100659543000,2052870726896220506,1,'unknown','running','pending','by-hand','');
INSERT INTO "outbox_events" VALUES(8,14,1799100659579000,1799100659575000,2063347807928623556,1,'unknown','running','unknown','host:31980','9e45aa31b8:AAegJgnF4QKROpltkIn1A0/Pwfj44FunorU8MQnmO+j3f7FBqNMvkQanzC+OPR/b7594Mfoz+TRg1/GkEeTvFBHsVw==');
INSERT INTO "outbox_events" VALUES(9,20,1799100659647000,NULL,NULL,0,'confirmed','pending','succeeded','host:31980','');
INSERT INTO "outbox_events" VALUES(10,25,1799100659651000,NULL,NULL,0,'erased','pending','cancelled','operator','9e45aa31b8:AAegJulwdnyy21j8jbgNKD0gGdL6oVv48qmkoo1vqVBt1adNGN2Xmnc=');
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
INSERT INTO "outbox_handler_runs" VALUES(1,16,1799100659615000,1799100659615000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(2,17,1799100659615000,1799100659615000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(3,18,1799100659615000,1799100659615000,NULL,0,'rows','succeeded',NULL,NULL);
INSERT INTO "outbox_handler_runs" VALUES(4,20,1799100659647000,1799100659647000,NULL,0,'rows','succeeded',NULL,NULL);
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
INSERT INTO "outbox_inbox" VALUES(1799100659560000,'billing','message-1');
CREATE TABLE outbox_installation (
    namespace text NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    site text NOT NULL
);
INSERT INTO "outbox_installation" VALUES('test',0,'inode 10327824');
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
INSERT INTO "outbox_job_files" VALUES(26,4309637876387271042,0,'test',NULL,X'50A0C7D682153F4E8D59131A2871DACB16BDE616BC26D554FAE2D930FE44D940A16C57E285B1DEDA557055FA64E9F23F313FE62064AEE26AB342A3EE0E8358402E1A6FA4BD3159CB3A01C0D6E1359E5DC18D6890AC6FFED32246C933C50C6A2D65DE9A0DDAD51B9E2B6B692408AD85130B1944E0D8E7A3DBE66464F8A4D8B1C552AF65F02E5CC176C59F0EB55E24F8EBC1C103F33E54');
CREATE TABLE outbox_job_waits (
    step bigint PRIMARY KEY,
    until bigint NOT NULL,
    woken_at bigint,
    job text NOT NULL,
    has_ended boolean NOT NULL,
    signal text
);
INSERT INTO "outbox_job_waits" VALUES(27,1799100659756000,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,NULL);
INSERT INTO "outbox_job_waits" VALUES(28,4611686018427387904,NULL,'d06e2452-4a77-8057-80d5-d7f188b4749c',1,'reply');
CREATE TABLE outbox_jobs (
    id text PRIMARY KEY,
    touched_at bigint NOT NULL,
    stalled_after bigint NOT NULL,
    finished boolean NOT NULL,
    name text NOT NULL,
    key text NOT NULL
, subject text, run_by bigint);
INSERT INTO "outbox_jobs" VALUES('d06e2452-4a77-8057-80d5-d7f188b4749c',1799100659717000,600000000,0,'edit','e1',NULL,NULL);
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
INSERT INTO "outbox_lines" VALUES(22,22,1799100659619000,52,0,'hooks acme','a');
CREATE TABLE outbox_marks (
    token bigint PRIMARY KEY,
    at bigint NOT NULL,
    alive_until bigint NOT NULL,
    vouches boolean NOT NULL DEFAULT false,
    witness text NOT NULL,
    moved_to text
) WITHOUT ROWID;
INSERT INTO "outbox_marks" VALUES(0,1798495859567000,1799100659164000,0,'',NULL);
INSERT INTO "outbox_marks" VALUES(5514512030371914959,1799100659746000,1799100674746000,0,'host:31980:e8cf6eb1',NULL);
INSERT INTO "outbox_marks" VALUES(7747123982687792587,1799100659771000,1799100674771000,0,'host:31980:e8cf6eb1',NULL);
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
INSERT INTO "outbox_pauses" VALUES(1,1799100659547000,1,'refund','operator','outage');
INSERT INTO "outbox_pauses" VALUES(2,1799100659626000,1,'hooks globex','operator','unpaid');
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
INSERT INTO "outbox_prune_mark" VALUES(1,1799100659248000,'');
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
INSERT INTO "outbox_secrets" VALUES('digests','9e45aa31b8:AAegJqV5pM6DtFq3KK/lE/ouWN3/k894NZbyWEMWYvr6jAVRGqQgECnGi2CNSaZJpWkO6QZ2uQf8E7BLDWVeapxcs+GpqcKAtSn+OlN6jAT1vuGFL+a0a/3j1bgLte6G');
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
INSERT INTO "outbox_signals" VALUES(1,1799100659708000,28,'5a0c8e83-f6be-4aa2-91b8-55c3cf6ce67e','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJqcyf/WBnTgePvn1vmbEYQWcBSPLbbMOzh+6BzzodGYLseM=');
INSERT INTO "outbox_signals" VALUES(2,1799100659708000,NULL,'c823b492-29ec-4029-9446-97c252027d24','d06e2452-4a77-8057-80d5-d7f188b4749c','reply',NULL,'9e45aa31b8:AAegJuglGVMpPaCXyINtHTE9TT9/2V/FzLgXVEL4rsq0ICOX/0cLZg==');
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
INSERT INTO "outbox_standings" VALUES(1,1799100659282000,3102327589620059956,NULL,NULL,NULL,'ship','succeeded',NULL,NULL,NULL);
INSERT INTO "outbox_standings" VALUES(2,1799100659335000,5773400009851128493,1799100659319000,NULL,NULL,'ship','succeeded','by-hand',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(3,1799100659366000,NULL,NULL,NULL,NULL,'ship','succeeded',NULL,'{"state":"succeeded","attempts":1,"applied_by":3693867963816297610}','9e45aa31b8:AAegJnc6IkdT6SNA9nOFgo1ZVOXgYTyxXZ/wJdU/+eQy+JdBX5lRbxo=');
INSERT INTO "outbox_standings" VALUES(4,1799100659395000,NULL,NULL,NULL,NULL,'ship','failed',NULL,'{"state":"failed","attempts":1,"stop":"rejected","first_sent_at":1799100659.39,"retrying_since":1799100659.39,"error":"\u00029e45aa31b803987112:AAegJp4qzwYImBmx3AdXqqI+q5GCN2YfyuxdIU/zjsKsNxynTMPyUQ=="}',NULL);
INSERT INTO "outbox_standings" VALUES(5,1799100659426000,NULL,NULL,NULL,1799100659426000,'ship','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799100659.4260833,"doubts":[{"claim":null,"began":1799100659.423,"ended":1799100659.426,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799100659.423,"retrying_since":1799100659.423,"error":"\u00029e45aa31b84db0464c:AAegJiFKB1iHDMZhe2sO2Z+BsnyXrpdV1cp7Ef79XCJdK6ImsW2nKQ=="}',NULL);
INSERT INTO "outbox_standings" VALUES(6,1799100659465000,NULL,NULL,NULL,NULL,'ship','abandoned',NULL,'{"state":"abandoned","attempts":1,"due_at":1799100659.4620879,"doubts":[{"claim":null,"began":1799100659.462,"ended":1799100659.462,"terms":{"target":"here","timeout":0.001}}],"first_sent_at":1799100659.462,"retrying_since":1799100659.462}',NULL);
INSERT INTO "outbox_standings" VALUES(7,1799100659477000,NULL,NULL,NULL,NULL,'ship','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(9,1799100659546000,NULL,NULL,1799100659546071,1799100689546000,'refund','pending',NULL,'{"attempts":1,"due_at":1799100659.546071,"doubts":[{"claim":null,"began":1799100659.543,"ended":1799100659.546,"terms":{"target":"here","timeout":0.001,"dedupes_for":3600}}],"first_sent_at":1799100659.543,"retrying_since":1799100659.543}',NULL);
INSERT INTO "outbox_standings" VALUES(13,1799100659571000,6461150035148311991,1799100659567000,NULL,NULL,'charge','succeeded','host:31980',NULL,'9e45aa31b8:AAegJjEeCutD1BsZ1cmrOu3A8koA8mztfTVlKB6wOxpjOXsK67KJlE3flx+xzaoCgQ==');
INSERT INTO "outbox_standings" VALUES(14,1799100659579000,NULL,NULL,NULL,1799100659579000,'charge','unknown',NULL,'{"state":"unknown","attempts":1,"due_at":1799100659.579,"doubts":[{"claim":null,"began":1799100659.575,"ended":1799100659.579,"terms":{"target":"68fe146b5b414cdd","timeout":10.0}}],"first_sent_at":1799100659.575,"retrying_since":1799100659.575,"error":"\u00029e45aa31b808904bf5:AAegJhyyE6+cyaR0s7QhTMks/4KOCVDkRSzELw4c4YKRWRwsL6lgwFHsq8+wgyDVjyoMvTjt1fIsMu1ubT8vRNbZFQ=="}',NULL);
INSERT INTO "outbox_standings" VALUES(15,1799100659587000,3721500814714650846,1799100659584000,NULL,NULL,'report/extract','succeeded','host:31980',NULL,'9e45aa31b8:AAegJllDDaM0eI0jTmDfIFpd1ICZcqOQbaB6AC63MGd8BjpGVd8=');
INSERT INTO "outbox_standings" VALUES(24,1799100659627000,NULL,NULL,NULL,NULL,'hooks','pending',NULL,'{"approval":"awaited"}',NULL);
INSERT INTO "outbox_standings" VALUES(20,1799100659647000,NULL,NULL,NULL,NULL,'rows','succeeded',NULL,'{"state":"succeeded"}','9e45aa31b8:AAegJvGAL1cCk36ZV73/Y0siSRAhWG1BoufoRpWQh6jVeADUuY18Ulw8KQ==');
INSERT INTO "outbox_standings" VALUES(25,1799100659651000,NULL,NULL,NULL,NULL,'hooks','cancelled',NULL,'{"state":"cancelled","stop":"cancelled"}',NULL);
INSERT INTO "outbox_standings" VALUES(26,1799100659737000,8763330978271689257,1799100659720000,NULL,NULL,'edit/write','succeeded','host:31980',NULL,'9e45aa31b8:AAegJtTxjwWqD1oHnsepWoGnfQnYzYxpkrITvWFg7GstTEVDS1xFW9gVfk4Lr6VkAo3Lo0P2EfrRe88sfreCE1lwQe4NMu3TBEldi+Kzq8t8y4IRIh4do0qLiOd1z/vqREJ8exXL3oWkyXRSO24R0Zsyi3Ope+jV1eBYhQpgFbj9rPPr4t6NxGzdLeBLwkssAo2iFVSxiTm11nlrIs628yp5eJ6FtiF1bDJTyO9o9JcNEHmQtbBtjG8E4OZG/tHmHithLsLUiJ1KfAm0EFF/rKczuEytuQMLxmzEmd/l9z9/MimKaAeatzxxt3t8EJxmSWWVVdBL+MOkW7tCbwZOcFJAjwvCk+Jmtjvn155wj/ZstiWZmTNndPMR');
INSERT INTO "outbox_standings" VALUES(27,1799100659767000,5514512030371914959,1799100659746000,NULL,NULL,'edit/rest','succeeded','host:31980',NULL,NULL);
INSERT INTO "outbox_standings" VALUES(28,1799100659789000,7747123982687792587,1799100659771000,NULL,NULL,'edit/reply','succeeded','host:31980',NULL,'9e45aa31b8:AAegJrWmTo1XUHaI0KBuuJkIguf4hbAu289RR7TXPyKi8Lnbxn6la5Fi');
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
INSERT INTO "outbox_successes" VALUES(16,18,1799100659615000,4294823232338629305,1799100659612000,3,'rows','by-hand',NULL,'["\u00029e45aa31b8:AAegJlzkE+QfROA9rKszPYR+0BmPUwJVYoQPRYt1jwcBFLAcP/S1","\u00029e45aa31b8:AAegJnyg16KsVLq1X3q0IzVH8a1Oi/OgdZ4ezHas/SnLD2umwvMe","\u00029e45aa31b8:AAegJuAPG1A+vKPY/ufWgZblGvmkzZJq+rFlvWbC3vIyMlvDfaAy"]',NULL);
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
