-- +goose Up

-- The erasures that have bodies left to destroy. A row commits with the event that records the erasure, and goes
-- when the last of those bodies has.
create table pending_erasures (
    position  bigint primary key, -- of that event
    resource  text   collate "C" not null,
    namespace text   collate "C" not null,
    name      text   collate "C" not null,
    through   bigint not null,          -- it covers the object's events up to this position
    reached   bigint not null default 0 -- and has dealt with those up to this one
);

-- The one change that an event may undergo: its body gives way to a digest and the position of a pending erasure
-- that covers it. Whether the digest is right is for the ledger to say.
-- +goose StatementBegin
create function refuse_all_but_erasure() returns trigger language plpgsql as $$
declare
    erased events := old;
begin
    erased.encoding := case old.encoding when 'snappy' then 'erased' when 'snappy+sealed' then 'erased+sealed' end;
    erased.size := 0;
    erased.body := new.body;

    if new is distinct from erased or length(new.body) <> 40 or not exists (
        select from pending_erasures p
        where (p.resource, p.namespace, p.name) = (old.resource, old.namespace, old.name) and old.position <= p.through
          and int8send(p.position) = substr(new.body, 33)
          and (select resource from events e where e.position = p.position) = 'erasures.decklog'
    ) then
        raise insufficient_privilege using message = 'events is append-only: UPDATE is refused, erasure aside';
    end if;

    return new;
end
$$;
-- +goose StatementEnd

drop trigger append_only on events;

create trigger append_only before delete or truncate on events
    for each statement execute function refuse_to_alter();

create trigger erasure_only before update on events
    for each row execute function refuse_all_but_erasure();
