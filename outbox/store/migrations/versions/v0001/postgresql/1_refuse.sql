CREATE FUNCTION {_refuse}(message text, VARIADIC details text[] DEFAULT ARRAY[]::text[])
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RAISE invalid_parameter_value USING MESSAGE = format(message, VARIADIC details);
END $$;
