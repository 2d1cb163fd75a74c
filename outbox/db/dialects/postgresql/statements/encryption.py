"""PostgreSQL's SQL for `outbox.store.encryption`."""

skip_locked = "FOR UPDATE OF t SKIP LOCKED"


def before_triggers(message: str) -> list[str]:
    return [
        "{upgrade.limit_waits}",
        "{upgrade.lock}",
        f"""CREATE OR REPLACE FUNCTION {{_refuse_plain_text}}() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE invalid_parameter_value USING MESSAGE = '{message}.'; END $$""",
    ]


def trigger_name(schema: str, table: str) -> str:
    return f"only_encrypted_{table}"


def trigger(table: str, is_plain: str, message: str) -> str:
    return f"""CREATE OR REPLACE TRIGGER only_encrypted_{table} BEFORE INSERT ON {{{table}}}
        FOR EACH ROW WHEN ({is_plain}) EXECUTE FUNCTION {{_refuse_plain_text}}()"""
