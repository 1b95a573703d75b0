-- +goose Up

-- The read model of live objects. It holds nothing that the log does not, and may be emptied at any time.
-- One generation is active; a rebuild fills another beside it.
create table state_generations (
    generation bigint  primary key generated always as identity,
    active     boolean not null,
    checkpoint bigint  not null default 0, -- the rows reflect every event up to this position
    checksum   bigint  not null default 0  -- of their positions and the checkpoint, going by the events alone
) with (fillfactor = 10);

create unique index one_active_generation on state_generations (active) where active;

-- A row points at the event that holds the object's body, so that each body is stored once.
create table state_objects (
    generation bigint not null,
    resource   text   collate "C" not null,
    namespace  text   collate "C" not null,
    name       text   collate "C" not null,
    position   bigint not null,
    primary key (generation, resource, namespace, name)
) with (fillfactor = 80);
