-- +goose Up

-- An erasure now takes the newest body first, so reached is the lowest position that it has dealt with, or 0.
update pending_erasures set reached = 0;

-- The bodies that were outdated by events up to this position have expired. Emptying it only costs a pass over the log.
create table expiry (
    reached  bigint  not null,
    only_row boolean primary key default true check (only_row)
) with (fillfactor = 10);

-- The three changes that an event may undergo, none of them to its envelope. Whether the new bytes are right is for the
-- ledger to say.
-- +goose StatementBegin
create or replace function refuse_all_but_erasure() returns trigger language plpgsql as $$
declare
    expected events := old;
    form     text   := split_part(old.encoding, '+', 1);
    sealing  text   := substr(old.encoding, length(form) + 1);
    named    bigint := case when length(new.body) = 40 then ('x' || encode(substr(new.body, 33), 'hex'))::bit(64)::bigint end;
    allowed  boolean;
begin
    expected.encoding := new.encoding;
    expected.body := new.body;
    expected.size := 0;

    if form in ('snappy', 'delta') and new.encoding = 'erased' || sealing then
        -- Its body gives way to a digest and the position of a pending erasure that covers it.
        allowed := exists (
            select from pending_erasures p
            where (p.resource, p.namespace, p.name) = (old.resource, old.namespace, old.name) and old.position <= p.through
              and p.position = named and (select resource from events e where e.position = p.position) = 'erasures.decklog');
    elsif form = 'delta' and new.encoding = 'snappy' || sealing then
        -- It is the version that a pending erasure keeps, and is stored whole.
        expected.size := old.size;
        allowed := exists (
            select from pending_erasures p
            where (p.resource, p.namespace, p.name) = (old.resource, old.namespace, old.name) and old.position = p.through + 1
              and (select resource from events e where e.position = p.position) = 'erasures.decklog');
    elsif old.encoding = 'snappy' and new.encoding = 'expired' then
        -- Its body gives way to a digest and the position of the event that outdated it, an hour ago or more.
        allowed := old.resource in ('events', 'leases.coordination.k8s.io') and exists (
            select from events e
            where e.position = named and e.time <= now() - interval '1 hour'
              and (e.previous = old.position or e.position = old.position and e.type = 'Deleted'));
    end if;

    if allowed is not true or new is distinct from expected then
        raise insufficient_privilege using message = 'events is append-only: UPDATE is refused, erasure and expiry aside';
    end if;

    return new;
end
$$;
-- +goose StatementEnd
