DROP TRIGGER {stop_old_claim};
