-- +goose Up

-- Whether services may use this database. A dump that is restored has the same row, but in another table and from
-- another transaction, and so no longer describes itself. A copy of Postgres's files does.
create table residence (
    events_table oid     not null,
    written_by   xid     not null,            -- the row's own xmin
    held_at      bigint,                      -- the head when a recovery became due, until that is finished
    backup       text    not null default '', -- the id of the file that the log was loaded from
    only_row     boolean primary key default true check (only_row)
);

insert into residence (events_table, written_by) values ('events'::regclass, pg_current_xact_id()::xid);
