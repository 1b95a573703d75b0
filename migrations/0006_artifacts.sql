-- +goose Up

-- What is uploaded for an object and is no event, such as a build's log. It goes when that object has.
create table artifacts (
    id        bigint      primary key generated always as identity,
    resource  text        not null,
    namespace text        not null,
    object    text        not null,
    uid       text        not null,
    name      text,                           -- null while it is staged for an object that does not exist yet
    size      bigint      not null default 0,
    chunks    integer     not null default 0,
    created   timestamptz not null default now(),
    unique (uid, name)
) with (fillfactor = 70);

create table artifact_chunks (
    artifact bigint      not null references artifacts on delete cascade,
    finish   bigint      not null, -- the artifact's size with this chunk
    time     timestamptz not null default clock_timestamp(),
    body     bytea       not null, -- sealed
    primary key (artifact, finish)
);

alter table artifact_chunks alter column body set storage external;
