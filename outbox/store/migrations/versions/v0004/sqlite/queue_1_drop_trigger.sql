DROP TRIGGER {queue_new_effect};
