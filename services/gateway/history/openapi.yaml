openapi: 3.0.3
info:
  title: decklog history
  version: v1
  description: >-
    Who changed what, how it stood, putting it back, and the proof. A reply of type application/x-ndjson has one JSON
    object to a line, and its schema is that of a line.
security: [{bearer: []}]

paths:
  /history/v1/log:
    get:
      operationId: log
      summary: The events of an object, a kind, a namespace or everything, with the fields that each changed.
      parameters:
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/field"
      - $ref: "#/components/parameters/status"
      - {name: since, in: query, description: Only events after this., schema: {$ref: "#/components/schemas/Moment"}}
      - {name: until, in: query, description: Only events up to this., schema: {$ref: "#/components/schemas/Moment"}}
      - {name: user, in: query, description: Only what was done by or as this user., schema: {type: string}}
      - {name: type, in: query, description: Only these types of event., schema: {type: array, maxItems: 32, items: {type: string}}}
      - {name: tail, in: query, description: Only this many of the last entries., schema: {$ref: "#/components/schemas/Number"}}
      - {name: causes, in: query, description: Add the chain of events that led to each., schema: {type: boolean}}
      - {name: follow, in: query, description: Go on with new events., schema: {type: boolean}}
      responses:
        "200":
          description: Entries, oldest first.
          content:
            application/x-ndjson: {schema: {oneOf: [{$ref: "#/components/schemas/Entry"}, {$ref: "#/components/schemas/Notice"}]}}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/blame:
    get:
      operationId: blame
      summary: Each field of one object, with the event that last set it. It needs a kind and a name.
      parameters:
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/field"
      - $ref: "#/components/parameters/status"
      - {name: at, in: query, description: The default is now., schema: {$ref: "#/components/schemas/Moment"}}
      responses:
        "200":
          description: Fields.
          content:
            application/x-ndjson:
              schema: {oneOf: [{$ref: "#/components/schemas/Attribution"}, {$ref: "#/components/schemas/Notice"}]}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/diff:
    get:
      operationId: diff
      summary: How objects differ between two moments.
      parameters:
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - $ref: "#/components/parameters/field"
      - $ref: "#/components/parameters/status"
      - {name: from, in: query, required: true, schema: {$ref: "#/components/schemas/Moment"}}
      - {name: to, in: query, description: The default is now., schema: {$ref: "#/components/schemas/Moment"}}
      responses:
        "200":
          description: The objects that differ.
          content:
            application/x-ndjson:
              schema: {oneOf: [{$ref: "#/components/schemas/Difference"}, {$ref: "#/components/schemas/Notice"}]}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/names:
    get:
      operationId: names
      summary: For completion, the kinds whose history the caller may read or, given one, the names of its live objects.
      parameters:
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/namespace"
      responses:
        "200":
          description: Names, sorted.
          content: {application/json: {schema: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/restore:
    post:
      operationId: restore
      summary: Puts an object, a kind or a namespace back as it stood, in one command. It needs a kind.
      parameters:
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - {name: at, in: query, required: true, schema: {$ref: "#/components/schemas/Moment"}}
      - {name: prune, in: query, description: Delete the objects that did not exist then., schema: {type: boolean}}
      - {name: skipErased, in: query, description: Go on without the objects whose versions are erased., schema: {type: boolean}}
      - $ref: "#/components/parameters/dryRun"
      - $ref: "#/components/parameters/force"
      - $ref: "#/components/parameters/plan"
      - $ref: "#/components/parameters/reason"
      responses:
        "200": {$ref: "#/components/responses/Undone"}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/revert:
    post:
      operationId: revert
      summary: Undoes one command and keeps later changes. If they overlap, it answers 409 and names the fields.
      parameters:
      - {name: position, in: query, required: true, description: That of any of its events., schema: {$ref: "#/components/schemas/Number"}}
      - $ref: "#/components/parameters/dryRun"
      - $ref: "#/components/parameters/force"
      - $ref: "#/components/parameters/plan"
      - $ref: "#/components/parameters/reason"
      responses:
        "200": {$ref: "#/components/responses/Undone"}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/erase:
    post:
      operationId: erase
      summary: Destroys every past body under one name, and answers once they are gone. It needs a kind and a name.
      description: >-
        It takes the verb erase, cluster-wide. The live version and every envelope stay. From then on, whatever needs
        one of those bodies answers 410.
      parameters:
      - $ref: "#/components/parameters/kind"
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/name"
      - {name: confirm, in: query, description: The name once more. Only a dry run needs none., schema: {type: string}}
      - $ref: "#/components/parameters/dryRun"
      - $ref: "#/components/parameters/reason"
      responses:
        "200":
          description: What was destroyed, or would be.
          content:
            application/json:
              schema:
                type: object
                required: [resource, name, versions]
                properties:
                  resource: {type: string}
                  namespace: {type: string}
                  name: {type: string}
                  versions: {type: integer, format: int64, description: How many. With none left no event is written.}
                  kept: {type: integer, format: int64, description: The position of the live version.}
                  position: {type: integer, format: int64, description: That of the event which records the erasure.}
                  dryRun: {type: boolean}
                  warnings: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/events:
    get:
      operationId: replay
      summary: The log itself, with what it takes to verify it. A stream that fails is broken rather than ended.
      parameters:
      - {name: from, in: query, description: Only events after this., schema: {$ref: "#/components/schemas/Moment"}}
      - {name: to, in: query, description: Only events up to this., schema: {$ref: "#/components/schemas/Moment"}}
      - {name: after, in: query, description: The position at which to resume., schema: {$ref: "#/components/schemas/Number"}}
      responses:
        "200":
          description: Events, oldest first.
          headers:
            Decklog-Through:
              description: The position that the stream reaches. It goes further only to take in an erasure that overtakes it.
              schema: {$ref: "#/components/schemas/Number"}
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/ledger/checkpoint:
    get:
      operationId: checkpoint
      summary: The signed head of the Merkle tree, which covers every write acknowledged so far.
      responses:
        "200": {description: A C2SP checkpoint., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/ledger/key:
    get:
      operationId: publicKey
      summary: The key that checks checkpoints.
      responses:
        "200": {description: A note verifier key., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/ledger/consistency:
    get:
      operationId: consistency
      summary: The RFC 6962 proof that one tree extends a smaller one.
      parameters:
      - {name: from, in: query, required: true, description: The smaller size., schema: {$ref: "#/components/schemas/Number"}}
      - $ref: "#/components/parameters/size"
      responses:
        "200":
          description: The proof.
          content:
            application/json:
              schema:
                type: object
                required: [from, size, hashes]
                properties:
                  from: {$ref: "#/components/schemas/Number"}
                  size: {$ref: "#/components/schemas/Number"}
                  hashes: {$ref: "#/components/schemas/Hashes"}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/ledger/inclusion:
    get:
      operationId: inclusion
      summary: The RFC 6962 proof that an event is in a tree.
      parameters:
      - {name: position, in: query, required: true, schema: {$ref: "#/components/schemas/Number"}}
      - $ref: "#/components/parameters/size"
      responses:
        "200":
          description: The event's leaf, and the proof.
          content:
            application/json:
              schema:
                type: object
                required: [index, size, leaf, hashes]
                properties:
                  index: {$ref: "#/components/schemas/Number"}
                  size: {$ref: "#/components/schemas/Number"}
                  leaf: {$ref: "#/components/schemas/Bytes"}
                  hashes: {$ref: "#/components/schemas/Hashes"}
        default: {$ref: "#/components/responses/Refusal"}

  /history/v1/ledger/audit:
    get:
      operationId: audit
      summary: Has the server check its stored tree, and compare its read model with a replay.
      parameters:
      - {name: after, in: query, description: Also read every body after this position., schema: {$ref: "#/components/schemas/Number"}}
      responses:
        "200":
          description: What is wrong, if anything.
          content:
            application/json: {schema: {type: object, properties: {problems: {type: array, items: {type: string}}}}}
        default: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}

  parameters:
    kind: {name: kind, in: query, description: A stored kind in any of kubectl's spellings., schema: {type: string}}
    namespace: {name: namespace, in: query, description: Without it a question is about all of them., schema: {type: string}}
    name: {name: name, in: query, description: One object of the kind., schema: {type: string}}
    field:
      name: field
      in: query
      description: Only these fields, such as spec.source.targetRevision, and those below them.
      schema: {type: array, maxItems: 32, items: {type: string}}
    status: {name: status, in: query, description: Include the fields of status., schema: {type: boolean}}
    dryRun: {name: dryRun, in: query, description: Make every check and write nothing., schema: {type: boolean}}
    force: {name: force, in: query, description: Write into a later namespace of the same name., schema: {type: boolean}}
    plan: {name: plan, in: query, description: Do what the dry run with this plan showed or nothing., schema: {type: string}}
    reason: {name: Decklog-Reason, in: header, description: Recorded with each event., schema: {type: string, maxLength: 1024}}
    size: {name: size, in: query, required: true, description: That of a checkpoint., schema: {$ref: "#/components/schemas/Number"}}

  responses:
    Refusal:
      description: Why there is no answer.
      content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
    Undone:
      description: What was written, or would be.
      content:
        application/json:
          schema:
            type: object
            required: [at, objects]
            properties:
              at: {$ref: "#/components/schemas/Number"}
              position: {$ref: "#/components/schemas/Number"}
              dryRun: {type: boolean}
              plan: {type: string}
              objects: {type: array, items: {$ref: "#/components/schemas/Difference"}}
              warnings: {type: array, items: {type: string}}

  schemas:
    Moment:
      type: string
      description: A position, an RFC 3339 time, a date or an age. It stands for the last whole command at or before it.
      example: 2h
    Number: {type: integer, format: int64, minimum: 0}
    Erasure: {type: integer, format: int64, description: The position of the erasure because of which the rest is unknown.}
    Expired:
      type: boolean
      description: The version that is gone went for its age. What is given as its erasure is the event that outdated it.
    Time: {type: string, format: date-time}
    Bytes: {type: string, format: byte}
    Hashes: {type: array, items: {$ref: "#/components/schemas/Bytes"}}
    Value: {description: Any JSON value. A secret shows none., nullable: true}
    Status: {type: object, description: A Kubernetes Status., required: [code, message], additionalProperties: true}
    Actor:
      type: object
      required: [name]
      properties:
        name: {type: string}
        impersonator: {type: string, description: Who held the token when acting as name.}
    Change:
      type: object
      required: [path, op]
      properties:
        path: {type: string}
        op: {type: string, enum: [added, removed, changed, reordered]}
        before: {$ref: "#/components/schemas/Value"}
        after: {$ref: "#/components/schemas/Value"}
    Stamp:
      type: object
      required: [position, time, type, actor]
      properties: &stamp
        position: {$ref: "#/components/schemas/Number"}
        time: {$ref: "#/components/schemas/Time"}
        type: {type: string, description: "The intent, such as Created, Patched or Deleted."}
        actor: {$ref: "#/components/schemas/Actor"}
        reason: {type: string}
    Envelope:
      type: object
      required: &envelopeRequired [position, time, type, actor, resource, name, uid, command]
      properties: &envelope
        <<: *stamp
        resource: {type: string, description: The plural with its group.}
        namespace: {type: string}
        name: {type: string}
        uid: {type: string}
        command: {type: string, format: uuid}
        cause: {$ref: "#/components/schemas/Number"}
        sealed: {type: boolean, description: The object holds secrets.}
    Entry:
      type: object
      required: *envelopeRequired
      properties:
        <<: *envelope
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        erasure: {$ref: "#/components/schemas/Erasure"}
        expired: {$ref: "#/components/schemas/Expired"}
        sync:
          type: object
          description: Where the sync of an application stood after an agent's report.
          required: [phase]
          properties:
            phase: {type: string}
            message: {type: string}
            manifests: {type: array, description: The digest of what each attempt applied., items: {type: string}}
        causes: {type: array, description: Nearest first., items: {$ref: "#/components/schemas/Envelope"}}
    Event:
      type: object
      required: *envelopeRequired
      properties:
        <<: *envelope
        previous: {$ref: "#/components/schemas/Number"}
        last: {type: boolean, description: The final event of its command.}
        erasedBy: {type: integer, format: int64, description: The position of the erasure that destroyed the body.}
        expired: {$ref: "#/components/schemas/Expired"}
        object: {type: object, description: Absent if the event is sealed or erased., additionalProperties: true}
        salt: {$ref: "#/components/schemas/Bytes"}
        digest: {$ref: "#/components/schemas/Bytes"}
        leaf:
          type: object
          properties: {index: {$ref: "#/components/schemas/Number"}, hash: {$ref: "#/components/schemas/Bytes"}}
        checkpoint: {type: string, description: It covers the log up to and including this event.}
    Attribution:
      type: object
      required: [path]
      properties:
        path: {type: string}
        value: {$ref: "#/components/schemas/Value"}
        sealed: {type: boolean}
        setBy: {$ref: "#/components/schemas/Stamp"}
        erasure: {$ref: "#/components/schemas/Erasure"}
        expired: {$ref: "#/components/schemas/Expired"}
    Difference:
      type: object
      required: [resource, name, op]
      properties:
        resource: {type: string}
        namespace: {type: string}
        name: {type: string}
        op: {type: string, enum: [added, removed, changed, recreated]}
        sealed: {type: boolean}
        changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
        erasure: {$ref: "#/components/schemas/Erasure"}
        expired: {$ref: "#/components/schemas/Expired"}
    Notice:
      type: object
      description: A warning says what the reply leaves out. An error ends a reply that is incomplete.
      additionalProperties: false
      properties:
        warning: {type: string}
        error: {$ref: "#/components/schemas/Status"}
