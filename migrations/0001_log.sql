-- +goose Up

-- The record. Rows are only ever added, under the append lock, so position order is commit order.
create table events (
    position  bigint      primary key,
    previous  bigint      not null, -- 0 when the event creates the object
    cause     bigint      not null, -- 0 when no event led to the command
    time      timestamptz not null,
    command   uuid        not null,
    last      boolean     not null, -- the final event of its command
    type      text        not null,
    resource  text        not null,
    namespace text        not null,
    name      text        not null,
    uid       text        not null,
    actor     text        not null,
    reason    text        not null,
    encoding  text        not null,
    body      bytea       not null
) with (toast_tuple_target = 8160);

-- Bodies arrive compressed: keep them in the row when they fit, and do not compress them again.
alter table events alter column body set storage external;

-- What became of each recent command, refusals and no-ops included, so that none takes effect twice.
create table outcomes (
    command  uuid        primary key,
    deadline timestamptz not null,
    outcome  bytea       not null -- sealed
);

alter table outcomes alter column outcome set storage external;

-- Which key seals this database. The key itself is kept elsewhere.
create table sealing_key (
    fingerprint text    not null,
    only_row    boolean primary key default true check (only_row)
);
