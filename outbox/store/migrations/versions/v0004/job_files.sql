-- An encrypted chunk of the files or the large result that the step `seq` saved. Its key is in the
-- step's result. The chunk is in `data`, or else in an fsspec store at the URL `location`.
CREATE TABLE {job_files} (
    seq bigint NOT NULL,
    pack bigint NOT NULL,
    number integer NOT NULL,
    namespace text NOT NULL,
    location text,
    data <bytes>,
    PRIMARY KEY (seq, pack, number)
);
