-- +goose Up

alter table sealing_key
    add column former   text[] not null default '{}', -- earlier keys, for as long as rows may be sealed under them
    add column switches bigint not null default 0;    -- how often the fingerprint has changed

-- Which keys each running process has, so that a rotation can wait for all of them. A row is written each second,
-- and is worth nothing after a crash.
create unlogged table key_holders (
    process uuid        primary key,
    name    text        not null,
    held    text[]      not null, -- the fingerprints in its seal.key
    sealing text        not null, -- that of the key with which it seals what it sends
    seen    timestamptz not null
) with (fillfactor = 10);
