-- +goose Up

-- The outcomes of requests with an idempotency key last a day, so there are too many to look through.
create index outcomes_by_deadline on outcomes (deadline);

-- Such an outcome may quote the objects that its command read or wrote. This has 8 bytes of a hash of each one's key, so
-- that an erasure can find it. It then empties the outcome, and the row goes on saying that the key was used.
alter table outcomes add column quotes bytea;

create index outcomes_that_quote on outcomes (deadline) where quotes is not null;
