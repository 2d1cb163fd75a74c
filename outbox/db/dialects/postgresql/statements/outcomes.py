"""PostgreSQL's SQL for `outbox.store.delivery.outcomes`."""

updated_token = "c.token"
each_applied = """CROSS JOIN LATERAL ROWS FROM (
    unnest(CAST(applied.seqs AS bigint[])),
    json_array_elements_text(CAST(applied.results AS json))
) AS one (seq, result)"""
