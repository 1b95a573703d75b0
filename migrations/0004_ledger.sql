-- +goose Up

-- This stops mistakes, and any role that does not own the table. The ledger is for those who can lift it.
-- +goose StatementBegin
create function refuse_to_alter() returns trigger language plpgsql as $$
begin
    raise insufficient_privilege using message = format('%s is append-only: %s is refused', tg_table_name, tg_op);
end
$$;
-- +goose StatementEnd

create trigger append_only before update or delete or truncate on events
    for each statement execute function refuse_to_alter();

-- What cannot be worked out from the events again: the ledger's keys, and the last thing that it signed.
create table ledger (
    secret     bytea   not null, -- sealed
    checkpoint text    not null,
    position   bigint  not null, -- of the last event that the checkpoint covers
    only_row   boolean primary key default true check (only_row)
) with (fillfactor = 10);

-- The Merkle tree, a row for each event. It can be rebuilt.
create table ledger_leaves (
    leaf     bigint primary key, -- counts from 0, with no gaps
    position bigint not null,
    hashes   bytea  not null     -- of the leaf, then of each subtree that it completes, 32 bytes each
);

create index ledger_leaves_by_position on ledger_leaves (position);
