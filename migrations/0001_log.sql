-- +goose Up

-- The record. Rows are only ever added, under the append lock, so position order is commit order.
create table events (
    position     bigint      primary key,
    previous     bigint      not null, -- 0 when the event creates the object
    cause        bigint      not null, -- 0 when no event led to the command
    time         timestamptz not null,
    command      uuid        not null,
    last         boolean     not null, -- the final event of its command
    type         text        not null,
    resource     text        not null,
    namespace    text        not null,
    name         text        not null,
    uid          text        not null,
    actor        text        not null,
    impersonator text        not null, -- who held the credential, if not the actor
    reason       text        not null,
    size         integer     not null, -- of the body once it is decoded
    encoding     text        not null,
    body         bytea       not null
) with (toast_tuple_target = 8160);

-- Bodies arrive compressed: keep them in the row when they fit, and do not compress them again.
alter table events alter column body set storage external;

-- The key of each sealed body, itself sealed. It is kept apart so that it can be replaced or destroyed while
-- the event stays as it is.
create table data_keys (
    position bigint primary key,
    data_key bytea  not null
);

-- What became of each recent command, refusals and no-ops included, so that none takes effect twice.
create table outcomes (
    command  uuid        primary key,
    deadline timestamptz not null,
    outcome  bytea       not null -- sealed
);

alter table outcomes alter column outcome set storage external;

-- The last statement before a commit. A handler that has stalled must not land a write that its sender gave up on.
-- +goose StatementBegin
create function require_before(deadline timestamptz) returns void language plpgsql as $$
begin
    if clock_timestamp() > deadline then
        raise query_canceled using message = 'a command of the batch is past its deadline';
    end if;
end
$$;
-- +goose StatementEnd

-- Which key seals this database. The key itself is kept elsewhere.
create table sealing_key (
    fingerprint text    not null,
    only_row    boolean primary key default true check (only_row)
);
