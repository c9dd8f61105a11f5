openapi: 3.0.3
info:
  title: gridgate
  version: "1"
  description: |
    The JSON routes of a gridgate. Prove who you are with a client certificate or a proxy, a bearer token, or a password.
    A user sees their own jobs, and an admin all. Later releases may add fields and routes, and remove none.
servers: [{url: /}]
security: [{}, {token: []}, {password: []}]
tags:
  - {name: site}
  - {name: jobs}
  - {name: files}
  - {name: reservations}
  - {name: usage}
  - {name: admin, description: Only for an admin.}
  - {name: gateways, description: What gateways and jobs ask of a gateway.}

paths:
  /api/v1/openapi.json:
    get:
      operationId: getDocument
      tags: [site]
      summary: This document. It needs no credential.
      responses:
        "200": {description: The document., content: {application/json: {schema: {type: object}}}}
        default: &refused {$ref: "#/components/responses/Refused"}
  /api/v1/me:
    get:
      operationId: getCaller
      tags: [site]
      summary: Who the caller is, and what they may do.
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}}
        default: *refused
  /api/v1/site:
    get:
      operationId: getSite
      tags: [site]
      summary: The slots, the backends, and the sites below them.
      responses: &site
        "200": {description: The site., content: {application/json: {schema: {$ref: "#/components/schemas/Site"}}}}
        default: *refused
  /api/v1/history:
    get:
      operationId: getHistory
      tags: [site]
      summary: The whole site's slots, throughput and waiting time, step by step up to now.
      parameters: [{name: span, in: query, schema: {type: string, enum: [10m, 1h, 1d, 7d], default: 1h}}]
      responses:
        "200": {description: The history., content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: *refused
  /api/v1/backends/{name}/drain:
    parameters: &backend
      - {name: name, in: path, required: true, schema: {type: string}}
    post:
      operationId: drainBackend
      tags: [admin]
      summary: Keep new jobs off a backend. Those that it has run on.
      responses: *site
  /api/v1/backends/{name}/resume:
    parameters: *backend
    post:
      operationId: resumeBackend
      tags: [admin]
      summary: Bring back a backend that is drained or set aside.
      responses: *site

  /api/v1/jobs:
    get:
      operationId: searchJobs
      tags: [jobs]
      summary: A page of jobs, the newest first.
      description: |
        Those whose whole name is `name` or `q` come before all others. A name or a reason is cut at 1,024 bytes in any list.
        A page ends when it has `limit` jobs, or when `scan` jobs have been looked at. So a page may be short, or empty,
        and still have a `next`. The search is over only when there is none.
      parameters:
        - {name: q, in: query, description: "Part of the id, the name or the owner, in either case. A whole id finds only its job.", schema: {type: string}}
        - {name: id, in: query, description: The start of the id., schema: {type: string}}
        - {name: name, in: query, description: "Part of the name, in either case.", schema: {type: string}}
        - {name: owner, in: query, description: The owner's whole name., schema: {type: string}}
        - {name: state, in: query, description: Any of these., explode: false, schema: {type: array, items: {$ref: "#/components/schemas/State"}}}
        - {name: backend, in: query, schema: {type: string}}
        - {name: sweep, in: query, description: Only those members of this sweep that have had their turn., schema: {type: string}}
        - {name: members, in: query, description: Whether sweeps' members are listed., schema: {type: boolean, default: true}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
        - {name: scan, in: query, description: The default is twice the limit., schema: {type: integer, minimum: 1, maximum: 20000}}
        - {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        default: *refused
    post:
      operationId: submitJobs
      tags: [jobs]
      summary: Submit the jobs of a description.
      description: |
        The language is told by the content: JSON, JSDL, RSL, xRSL, ADL, a WS-GRAM description or a GridWay template.
        A job is held until each input that has no URL is uploaded. If no job is accepted, the reply is the first refusal.
      parameters:
        - {name: Idempotency-Key, in: header, description: A repeat with the same key returns the first request's jobs., schema: {type: string}}
        - {name: hold, in: query, description: Hold the jobs until the action `release`., schema: {type: boolean}}
        - {name: array, in: query, description: "Make each job a sweep of so many members, in whose texts `${TASK_ID}` counts from 0.", schema: {type: integer, minimum: 1}}
        - {name: array_start, in: query, description: "The first value of `${PARAM}`.", schema: {type: integer, default: 0}}
        - {name: array_step, in: query, schema: {type: integer, default: 1}}
      requestBody: {$ref: "#/components/requestBodies/Description"}
      responses:
        "201": {description: "All were accepted, now or under the same key before.", content: &outcome {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
        "207": {description: Some were refused., content: *outcome}
        default: *refused
  /api/v1/jobs/{id}:
    parameters: &id
      - &idParameter {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getJob
      tags: [jobs]
      summary: One job, with its spec, attempts and timeline.
      responses:
        "200": {description: The job., content: {application/json: {schema: {$ref: "#/components/schemas/JobDetail"}}}}
        default: *refused
    delete:
      operationId: cleanJob
      tags: [jobs]
      summary: Remove a job that has ended, with its files.
      responses:
        "204": {description: It is gone.}
        default: *refused
  /api/v1/jobs/{id}/cancel:
    parameters: *id
    post:
      operationId: cancelJob
      tags: [jobs]
      summary: Cancel a job, and keep its files. One that a backend has is `cancelled` once it has stopped.
      responses: &job
        "200": {description: The job., content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}}
        default: *refused
  /api/v1/jobs/{id}/suspend:
    parameters: *id
    post: {operationId: suspendJob, tags: [jobs], summary: Stop a running job where it is., responses: *job}
  /api/v1/jobs/{id}/resume:
    parameters: *id
    post: {operationId: resumeJob, tags: [jobs], summary: Continue a suspended job., responses: *job}
  /api/v1/jobs/{id}/release:
    parameters: *id
    post: {operationId: releaseJob, tags: [jobs], summary: Let a job go that was submitted with `hold`., responses: *job}
  /api/v1/jobs/{id}/rerun:
    parameters: *id
    post: {operationId: rerunJob, tags: [jobs], summary: "Run a failed job again, or a sweep's failed members. Only its owner may.", responses: *job}
  /api/v1/jobs/{id}/wait:
    parameters: *id
    get:
      operationId: waitForJob
      tags: [jobs]
      summary: Wait for a job's end. When the time is up, the reply is the job as it stands.
      parameters:
        - &timeout {name: timeout_s, in: query, description: More than 50 counts as 50., schema: {type: number, minimum: 0, default: 50}}
        - {name: while, in: query, description: Wait only while the job is in this state., schema: {$ref: "#/components/schemas/State"}}
      responses: *job
  /api/v1/jobs/{id}/why:
    parameters: *id
    get:
      operationId: explainJob
      tags: [jobs]
      summary: Why the job is, or is not, on each backend.
      responses:
        "200": {description: A verdict for each backend., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Verdict"}}}}}
        default: *refused
  /api/v1/jobs/{id}/description:
    parameters: *id
    get:
      operationId: getDescription
      tags: [jobs]
      summary: The job's description as it came, without its secrets. Where none was kept, it is written as JSON.
      responses:
        "200": {description: The description., content: {application/json: {schema: {$ref: "#/components/schemas/Description"}}}}
        default: *refused
  /api/v1/jobs/{id}/output/{stream}:
    parameters:
      - *idParameter
      - {name: stream, in: path, required: true, schema: {type: string, enum: [stdout, stderr]}}
    get:
      operationId: getOutput
      tags: [files]
      summary: A piece of what the job has printed.
      description: The reply is empty while there is nothing yet. A job that discards the stream, or writes it outside its session directory, gives 422.
      parameters:
        - {name: offset, in: query, description: "Where to start, in bytes. A negative one counts from the end.", schema: {type: integer, format: int64, default: 0}}
        - {name: limit, in: query, description: The most bytes to send. The default is all., schema: {type: integer, format: int64, minimum: 1}}
        - {name: timeout_s, in: query, description: "How long to wait for more, or for the job's end. More than 50 counts as 50.", schema: {type: number, minimum: 0, default: 0}}
      responses:
        "200":
          description: The bytes.
          headers:
            Gridgate-Offset: {required: true, description: Where the piece starts. It is 0 again if the file has shrunk., schema: {type: integer, format: int64}}
            Gridgate-Ended: {required: true, description: "Whether the job has ended, and nothing follows this piece.", schema: {type: boolean}}
          content: &bytes {application/octet-stream: {schema: {type: string, format: binary}}}
        default: *refused
  /api/v1/jobs/{id}/files/{path}:
    parameters: &file
      - *idParameter
      - {name: path, in: path, required: true, description: "From the session directory, which is the empty path. It may hold slashes.", schema: {type: string}}
    get:
      operationId: getFile
      tags: [files]
      summary: A file of the job, or a folder's listing.
      parameters: &range [{name: Range, in: header, schema: {type: string}}]
      responses:
        "200": &fileOrFolder
          description: The file, or the listing.
          content:
            application/octet-stream: {schema: {type: string, format: binary}}
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/File"}}}
        "206": &part {description: The range., content: *bytes}
        "416": &past {description: The range starts past the end.}
        default: *refused
    put:
      operationId: putFile
      tags: [files]
      summary: Upload a file. A held job goes on when its last input has come.
      requestBody: &upload {content: *bytes}
      responses:
        "201": &stored {description: It is stored.}
        default: *refused
  /api/v1/wait:
    post:
      operationId: waitForJobs
      tags: [jobs]
      summary: Wait until all of some jobs have ended, or any.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Wait"}}}}
      responses:
        "200": {description: The jobs as they stand., content: {application/json: {schema: {$ref: "#/components/schemas/Waited"}}}}
        default: *refused
  /api/v1/control:
    post:
      operationId: controlJobs
      tags: [jobs]
      summary: Do one thing to many jobs.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Control"}}}}
      responses:
        "200": {description: It was done to all., content: *outcome}
        "207": {description: "It was refused for some, or for all.", content: *outcome}
        default: *refused
  /api/v1/changes:
    get:
      operationId: waitForChanges
      tags: [jobs]
      summary: Wait until any job that the caller can see has changed. One that is removed is not named.
      parameters:
        - {name: cursor, in: query, description: "That of the last reply. Without one, the reply comes at once.", schema: {type: string}}
        - *timeout
      responses:
        "200": {description: What has changed., content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}}
        default: *refused

  /api/v1/reservations:
    get:
      operationId: listReservations
      tags: [reservations]
      summary: The caller's reservations, or for an admin everybody's.
      parameters: &all [{name: all, in: query, description: "With any value, adds those that have ended.", allowEmptyValue: true, schema: {type: string}}]
      responses: &reservations
        "200": {description: The reservations., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Reservation"}}}}}
        default: *refused
  /api/v1/availability:
    get:
      operationId: getAvailability
      tags: [reservations]
      summary: What can be booked of each backend and link, over time.
      parameters: &window
        - {name: start, in: query, schema: &time {type: string, format: date-time}}
        - {name: end, in: query, schema: *time}
        - {name: queue, in: query, schema: {type: string}}
      responses: &timelines
        "200": {description: The timelines., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Timeline"}}}}}
        default: *refused

  /api/v1/usage/totals:
    get:
      operationId: getUsageTotals
      tags: [usage]
      summary: What each user and each VO has used in some months. It reads no record. A user gets only their own part.
      parameters:
        - {name: from, in: query, description: The first month in UTC. The default is that of the oldest record., schema: &month {type: string, pattern: '^\d{4}-\d\d$', example: 2026-03}}
        - {name: to, in: query, description: The last month. The default is this one., schema: *month}
      responses:
        "200": {description: The totals., content: {application/json: {schema: {$ref: "#/components/schemas/UsageTotals"}}}}
        default: *refused
  /api/v1/usage:
    get:
      operationId: getUsage
      tags: [usage]
      summary: A report that reads every usage record of a period. It is the caller's own, or for an admin everybody's.
      parameters: &report
        - {name: owner, in: query, schema: {type: string}}
        - {name: vo, in: query, schema: {type: string}}
        - {name: backend, in: query, schema: {type: string}}
        - {name: from, in: query, description: "A year, a month, a day or a moment.", schema: {type: string}}
        - {name: to, in: query, schema: {type: string}}
        - {name: by, in: query, description: Gives sums in place of records., explode: false, schema: {type: array, items: {type: string, enum: [user, vo, backend, month]}}}
        - {name: budgets, in: query, description: "With any value, gives balances.", allowEmptyValue: true, schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [json, csv, ur, apel], default: json}}
      responses: &usage
        "200":
          description: The report.
          content:
            application/json:
              schema:
                type: array
                items: {oneOf: [{$ref: "#/components/schemas/UsageRecord"}, {$ref: "#/components/schemas/UsageSum"}, {$ref: "#/components/schemas/Balance"}]}
            text/csv: &text {schema: {type: string}}
            application/xml: *text
            text/plain: *text
        default: *refused

  /api/v1/whois:
    post:
      operationId: explainMapping
      tags: [admin]
      summary: Explain how a name or a credential is mapped.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [subject]
              properties: {subject: {type: string, description: "A DN, a user name, a chain of certificates in PEM, or a token."}}
      responses:
        "200": {description: The explanation., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: *refused
  /api/v1/replicas:
    get:
      operationId: listReplicas
      tags: [admin]
      summary: The running replicas.
      responses:
        "200": {description: The replicas., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Replica"}}}}}
        default: *refused
  /api/v1/leases:
    get:
      operationId: listLeases
      tags: [admin]
      summary: The pool accounts that are taken.
      responses:
        "200": {description: The leases., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Lease"}}}}}
        default: *refused
  /api/v1/leases/{account}:
    parameters: [{name: account, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: endLease
      tags: [admin]
      summary: Free a pool account for another identity.
      responses:
        "200": {description: The lease that was., content: {application/json: {schema: {$ref: "#/components/schemas/Lease"}}}}
        default: *refused

  /jobs/{id}/files/{path}:
    parameters: *file
    get:
      operationId: getFilePlain
      tags: [files]
      summary: As under /api/v1, but a refusal is plain text.
      parameters: *range
      responses: {"200": *fileOrFolder, "206": *part, "416": *past, default: &plain {description: The reason for a refusal., content: {text/plain: *text}}}
    put:
      operationId: putFilePlain
      tags: [files]
      summary: As under /api/v1, but a refusal is plain text.
      requestBody: *upload
      responses: {"201": *stored, default: *plain}
  /usage:
    get: {operationId: getUsagePlain, tags: [usage], summary: As under /api/v1., parameters: *report, responses: *usage}
  /availability:
    get: {operationId: getAvailabilityPlain, tags: [reservations], summary: As under /api/v1., parameters: *window, responses: *timelines}
  /reservations:
    get: {operationId: listReservationsPlain, tags: [reservations], summary: As under /api/v1., parameters: *all, responses: *reservations}
  /reservations/{id}:
    parameters: *id
    get:
      operationId: getReservation
      tags: [reservations]
      summary: One reservation.
      responses: &reservation
        "200": {description: The reservation., content: {application/json: {schema: {$ref: "#/components/schemas/Reservation"}}}}
        default: *refused
  /reservations/{id}/commands/{command}:
    parameters: &command
      - *idParameter
      - {name: command, in: path, required: true, schema: {type: string}}
    get:
      operationId: waitForCommand
      tags: [reservations]
      summary: The reservation, once the command has left a state, or after 50 seconds.
      parameters: [{name: after, in: query, schema: {$ref: "#/components/schemas/CommandState"}}]
      responses: *reservation
    put:
      operationId: orderCommand
      tags: [reservations]
      summary: Reserve, modify or release. The caller chooses both ids, so a repeat is safe.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses: *reservation
  /reservations/{id}/commands/{command}/commit:
    parameters: *command
    post: {operationId: commitCommand, tags: [reservations], summary: Put a prepared command in force., responses: *reservation}
  /reservations/{id}/commands/{command}/abort:
    parameters: *command
    post: {operationId: abortCommand, tags: [reservations], summary: Give a prepared command up., responses: *reservation}
  /offers:
    post:
      operationId: getOffers
      tags: [jobs]
      summary: Where and when a job would run, and for how much.
      parameters:
        - {name: firm, in: query, description: Hold the best one's slots., allowEmptyValue: true, schema: {type: boolean}}
        - {name: within, in: query, description: "How long to wait for the gateways below, such as 2s.", schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Description"}
      responses:
        "200": {description: "The offers, the best first.", content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Offer"}}}}}
        default: *refused
  /brokers:
    get:
      operationId: listBrokers
      tags: [site]
      summary: The site's live addresses. It needs no credential.
      parameters: [{name: id, in: query, description: "With any value, leaves the addresses out.", allowEmptyValue: true, schema: {type: string}}]
      responses:
        "200":
          description: The registry.
          content:
            application/json:
              schema: {type: object, required: [id], properties: {id: &string {type: string}, brokers: &strings {type: array, items: {type: string}}}}
        default: *refused
  /reservations/{id}/decisions/{try}:
    parameters:
      - *idParameter
      - {name: try, in: path, required: true, schema: {type: string}}
    get:
      operationId: getDecision
      tags: [gateways]
      summary: A command's fate, for a gateway below that holds a part.
      parameters: [&pass {name: pass, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {description: The fate., content: {application/json: {schema: {$ref: "#/components/schemas/CommandState"}}}}
        default: *refused
  /barriers/{id}:
    parameters: *id
    post:
      operationId: arriveAtBarrier
      tags: [gateways]
      summary: A part of a multi-job says that it is ready, and waits for the others.
      parameters: [*pass, {name: host, in: query, schema: {type: string}}]
      responses:
        "200": {description: "All the parts' hosts, with spaces between them.", content: {text/plain: *text}}
        "202": {description: Not all are ready. Ask again.}
        default: *plain

components:
  securitySchemes:
    token: {type: http, scheme: bearer, bearerFormat: JWT}
    password: {type: http, scheme: basic}
  responses:
    Refused:
      description: |
        A refusal. Its code gives the status: invalid 400, denied 401 or 403, not-found 404, wrong-state and no-room 409,
        unsupported and unknown-queue 422, over-limit 413 or 429, internal 500, closed 503.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  requestBodies:
    Description:
      required: true
      content:
        application/json: {schema: {oneOf: [{$ref: "#/components/schemas/Spec"}, {type: array, items: {$ref: "#/components/schemas/Spec"}}]}}
        application/xml: *text
        text/plain: *text
  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code: *string
        message: *string
        field: &field {type: string, description: The field of the spec that is at fault.}
    Caller:
      type: object
      required: [name, account, admin, rights]
      properties:
        name: *string
        vo: *string
        account: *string
        admin: &boolean {type: boolean}
        backends: {type: array, items: {type: string}, description: Left out if all may be used.}
        rights: {type: array, items: {type: string, enum: [read, submit, modify, cancel, reserve]}}
    Slots:
      type: object
      required: [total, free, used, running, waiting]
      properties:
        total: &integer {type: integer, format: int64}
        free: *integer
        used: *integer
        running: {type: integer, description: This gateway's jobs.}
        waiting: {type: integer, description: "This gateway's jobs, with those queued at a backend."}
    Site:
      type: object
      required: [name, slots, accepting, jobs, backends]
      properties:
        name: *string
        slots: {$ref: "#/components/schemas/Slots"}
        accepting: *boolean
        jobs: {type: integer, description: "All that are stored, final ones too."}
        backends: {type: array, items: {$ref: "#/components/schemas/Backend"}}
        vos:
          type: array
          items: {type: object, required: [name, slots, backends], properties: {name: *string, slots: {$ref: "#/components/schemas/Slots"}, backends: *strings}}
    Backend:
      type: object
      required: [name, type, health, reason, drained, total, free]
      properties:
        name: *string
        type: *string
        health: &health {type: string, enum: [healthy, degraded, down]}
        reason: {type: string, description: Why it is not healthy. Only an admin is told.}
        drained: *boolean
        guard: &guard {type: string, enum: [open, suspended, vacated], description: Left out for one that has no guard.}
        variables: {type: object, additionalProperties: {type: number}, description: What its guard last measured. Only an admin is told.}
        total: {type: integer, description: Zero while it takes no jobs.}
        free: *integer
        os: *string
        architecture: *string
        memory_bytes: *integer
        offers: {type: object, properties: {claimed: *integer, kept: *integer, late_s: &number {type: number}}}
        runtimes: *strings
        below: &below {type: array, items: {$ref: "#/components/schemas/Branch"}, description: "For a gridgate, the backends that it offered when it last answered."}
    Branch:
      type: object
      required: [gateway, name, type, health, total, free]
      properties:
        gateway: {type: string, description: The id of the gateway that has it.}
        name: *string
        type: *string
        health: *health
        drained: *boolean
        guard: *guard
        total: *integer
        free: *integer
        below: *below
    History:
      type: object
      required: [start, end, step_s, points]
      properties:
        start: *time
        end: *time
        step_s: *number
        points:
          type: array
          description: The oldest first. A step during which no gateway ran has none, and the last is still growing.
          items:
            type: object
            description: The slots and the running and waiting jobs are means over the step. The others count what happened during it.
            required: [start, total_slots, used_slots, running, waiting, started, finished, failed, cancelled, wait_s]
            properties:
              start: *time
              total_slots: *number
              used_slots: *number
              running: *number
              waiting: *number
              started: *integer
              finished: *integer
              failed: *integer
              cancelled: *integer
              wait_s: {type: number, description: The mean wait of the jobs that started.}

    State:
      type: string
      enum: [held, waiting, staging-in, queued, running, suspended, staging-out, finished, failed, cancelled]
    Job:
      type: object
      required: [id, state, owner, backend, exit_code, reason]
      properties: &jobFields
        id: *string
        name: *string
        state: {$ref: "#/components/schemas/State"}
        owner: *string
        vo: *string
        backend: {type: string, description: Empty while it has none.}
        exit_code: {type: integer, nullable: true}
        signal: *integer
        reason: {type: string, description: "Why it failed, or what it waits for."}
        code: {type: string, description: The kind of its failure.}
        submitted: *time
        cost: *number
        used: {$ref: "#/components/schemas/Consumption"}
        sweep:
          type: object
          description: Its members, if it is a sweep. They have the ids ID-0, ID-1 and so on.
          properties: {total: *integer, waiting: *integer, running: *integer, succeeded: *integer, failed: *integer, cancelled: *integer, cost: *number}
        moves: {type: array, items: {type: object, properties: {backend: *string, reason: *string}}, description: The backends that it has left.}
        staging: {$ref: "#/components/schemas/Staging"}
    Staging:
      type: object
      description: How far the transfers of a job that is staging in or out have come, once they have taken a second. Only the replica that moves them knows.
      required: [files, files_done, bytes]
      properties:
        files: *integer
        files_done: *integer
        bytes: {type: integer, format: int64, description: Moved so far.}
    Consumption:
      type: object
      properties: {wall_time_s: *number, cpu_time_s: *number, peak_memory_bytes: *integer}
    JobDetail:
      type: object
      description: A Job with more fields.
      required: [id, state, owner, backend, exit_code, reason, front, account, spec, attempts, history]
      properties:
        <<: *jobFields
        front: {type: string, description: The protocol over which it came.}
        account: *string
        session_dir: *string
        spec: {$ref: "#/components/schemas/Spec"}
        attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        history:
          type: array
          description: Its timeline, the oldest first.
          items: {type: object, required: [state, time], properties: {state: {$ref: "#/components/schemas/State"}, time: *time}}
    Attempt:
      type: object
      required: [backend, slots, placed]
      properties:
        backend: *string
        slots: *integer
        placed: *time
        started: *time
        due: {type: string, format: date-time, description: When it was expected to end.}
        until: {type: string, format: date-time, description: When it must end.}
        ended: *time
        cost: *number
        used: {$ref: "#/components/schemas/Consumption"}
        failure: {$ref: "#/components/schemas/Error"}
        remote: {type: boolean, description: The backend does not see the gateway's files.}
        queues: {type: boolean, description: It found no free slots.}
        evicted: {type: boolean, description: Its backend's guard cancelled it.}
        guarded: {type: boolean, description: Its backend's guard has suspended it.}
        stays: {type: boolean, description: The backend would not give it back.}
        accounted: {type: boolean, description: It has left its usage record.}
        handle: {type: string, description: "The backend's own name for it. Only an admin is told this, and the fields that follow."}
        booking: *string
        token: *string
        fence: *integer
        contested: *boolean
    Page:
      type: object
      required: [jobs]
      properties:
        jobs: &jobs {type: array, items: {$ref: "#/components/schemas/Job"}}
        next: {type: string, description: The cursor of the next page. Left out on the last.}
    Outcome:
      type: object
      required: [jobs]
      properties:
        jobs: *jobs
        refusals: {type: array, items: {$ref: "#/components/schemas/Refusal"}}
    Refusal:
      type: object
      required: [index, code, message]
      properties:
        index: {type: integer, description: "The job's place in the request, from 0."}
        id: *string
        code: *string
        message: *string
        field: *field
    Control:
      type: object
      description: Name the jobs either by `ids`, or with `owner`, `backend` or `all`, which pick those whose state allows the action. An id counts once.
      required: [action]
      properties:
        action: {type: string, enum: [cancel, suspend, resume, release, rerun, clean]}
        ids: *strings
        owner: *string
        backend: *string
        all: {type: boolean, description: "All the caller's jobs, which for an admin is everybody's."}
    Wait:
      type: object
      required: [ids]
      properties:
        ids: {type: array, minItems: 1, items: {type: string}, description: An id counts once.}
        any: {type: boolean, description: One job's end is enough.}
        timeout_s: {type: number, minimum: 0, default: 50, description: More than 50 counts as 50.}
    Waited:
      type: object
      required: [done, jobs]
      properties:
        done: {type: boolean, description: False if the time ran out.}
        jobs: *jobs
    Changes:
      type: object
      required: [cursor, ids, unknown]
      properties:
        cursor: *string
        ids: *strings
        unknown: {type: boolean, description: "Any job may have changed, since the cursor was missing or too old."}
    Verdict:
      type: object
      required: [backend, chosen, reason]
      properties:
        backend: *string
        chosen: *boolean
        reason: {type: string, description: It follows the backend's name in a sentence.}
    Description:
      type: object
      required: [language, text]
      properties: {language: *string, text: *string}
    File:
      type: object
      required: [name, size, dir, modified]
      properties:
        name: *string
        size: *integer
        dir: *boolean
        modified: *time
        special: {type: boolean, description: "It cannot be fetched, such as a pipe or a link that leads outside."}

    Spec:
      type: object
      description: What to run. An unknown field is refused.
      properties:
        name: *string
        project: *string
        application: *string
        application_version: *string
        executable: *string
        arguments: *strings
        environment: &texts {type: object, additionalProperties: {type: string}}
        runtimes: {type: array, items: {type: object, required: [name], properties: {name: *string, at_least: *boolean, options: *strings}}}
        directory: *string
        start_in_home: *boolean
        scratch: *string
        stdin: *string
        stdout: {type: string, description: "A path from the working directory. Without one, the output is discarded."}
        stderr: *string
        append_output: *boolean
        slots: *integer
        launch: {type: string, enum: [multiple, mpi]}
        processes: *integer
        hosts: *integer
        slots_per_host: *integer
        exclusive: *boolean
        gpus: *integer
        wall_time_s: *integer
        cpu_time_s: *integer
        memory_bytes: *integer
        disk_bytes: *integer
        limits: {type: object, additionalProperties: {type: integer}}
        os: *string
        architecture: *string
        queues: *strings
        account: *string
        group: *string
        not_rerunnable: *boolean
        stage_in: &transfers {type: array, items: {$ref: "#/components/schemas/Transfer"}}
        stage_out: *transfers
        clean_up: *strings
        wishes: {$ref: "#/components/schemas/Wishes"}
        sweep: {type: object, required: [loops], properties: {loops: &loops {type: array, items: {$ref: "#/components/schemas/Loop"}}, defaults: *texts}}
        gridway: {type: object, properties: {requirements: *string, rank: *string, input_files: *strings, output_files: *strings, restart_files: *strings}}
        home_marker: {type: string, description: "A word, such as ${HOME}, that stands for that directory in this job."}
        session_marker: *string
    Transfer:
      type: object
      required: [path]
      properties:
        path: *string
        url: {type: string, description: "Without one, the client uploads an input, or fetches an output."}
        sent_as: *string
        creation: {type: string, enum: [append, dont_overwrite]}
        gass: *boolean
        live: *boolean
        executable: *boolean
        checksum: *string
        uncached: *boolean
        if_successful: *boolean
        list: *boolean
        optional: *boolean
    Wishes:
      type: object
      properties:
        requirements: *string
        rank: *string
        policy: *string
        priority: *integer
        deadline: *time
        within_s: *integer
        budget: *number
        estimate_s: *integer
        terms: {type: object, additionalProperties: {type: number}}
        ticket: *string
        reservation: *string
        together: {type: object, properties: {name: *string, part: *integer, parts: *integer}}
        after: *strings
        checkpoints: *strings
    Loop:
      type: object
      required: [series]
      properties:
        series:
          type: array
          items:
            type: object
            required: [words]
            properties:
              {words: *strings, values: *strings, start: *integer, step: *integer, decimals: *integer, count: *integer, skipped: {type: array, items: *integer}}
        within: *loops
    Offer:
      type: object
      required: [backend, start, finish, cost, firm, ticket, now]
      properties:
        backend: *string
        start: *time
        finish: *time
        cost: *number
        firm: *boolean
        ticket: {type: string, description: A job claims the offer with this as its wish `ticket`.}
        expires: *time
        now: *boolean
        counter: {type: object, description: What the job gets in place of its own request., properties: {slots: *integer, wall_time_s: *integer}}

    Reservation:
      type: object
      required: [id, state, owner]
      properties:
        id: *string
        state: {type: string, enum: [created, reserved, activated, released, error]}
        owner: *string
        vo: *string
        start: *time
        end: *time
        parts: &parts
          type: array
          items: {type: object, properties: {backend: *string, slots: *integer, link: *string, bandwidth: &bits {type: integer, format: int64, description: Bits a second.}}}
        reason: *string
        commands:
          type: array
          items:
            type: object
            required: [id, action, state, expires]
            properties:
              id: *string
              action: &action {type: string, enum: [reserve, modify, release]}
              state: {$ref: "#/components/schemas/CommandState"}
              booking: {type: object, properties: {start: *time, end: *time, parts: *parts}}
              expires: *time
              failure: {$ref: "#/components/schemas/Error"}
              earliest: {type: string, format: date-time, description: The first start that would have fitted.}
    CommandState: {type: string, enum: [initial, prepared, committed, aborted]}
    Order:
      type: object
      required: [action]
      properties:
        action: *action
        commit: {type: boolean, description: Commit it as soon as it is prepared.}
        request:
          type: object
          properties:
            start: *time
            not_before: *time
            end_by: *time
            duration_s: *integer
            sites: {type: array, items: {type: object, required: [backend, slots], properties: {backend: *string, slots: *integer}}}
            slots: *integer
            queue: *string
            max_sites: *integer
            os: *string
            architecture: *string
            memory_bytes: *integer
            paths: {type: array, items: {type: object, required: [bandwidth], properties: {from: *string, to: *string, link: *string, bandwidth: *bits}}}
            bandwidth: *bits
        parent:
          type: object
          description: Only a gateway sends it.
          properties: {owner: *string, vo: *string, via: *strings, sender: *string, decision: *string}
    Timeline:
      type: object
      required: [capacity, steps]
      properties:
        backend: *string
        link: *string
        between: *strings
        capacity: {type: integer, format: int64, description: "Slots, or bits a second."}
        steps:
          type: array
          description: Each holds until the next. Before the first, all is free.
          items: {type: object, required: [at, free], properties: {at: *time, free: *integer}}
        fixed: *boolean
        trouble: *string

    UsageTotals:
      type: object
      required: [from, to, users, vos]
      properties:
        from: *month
        to: *month
        users: &totals {type: array, items: {$ref: "#/components/schemas/UsageTotal"}, description: The most slot time first.}
        vos: *totals
    UsageTotal:
      type: object
      required: [name, attempts, slot_time_s, cpu_time_s, cost]
      properties: {name: *string, attempts: *integer, slot_time_s: *number, cpu_time_s: *number, cost: *number}
    UsageRecord:
      type: object
      required: [id, kind, recorded, owner, account, backend, ended, queue_time_s, wall_time_s, slots, cost, outcome]
      properties:
        id: *string
        kind: {type: string, enum: [attempt, booking]}
        recorded: *time
        job: *string
        reservation: *string
        name: *string
        owner: *string
        vo: *string
        account: *string
        backend: *string
        via: *strings
        agent: *string
        started: *time
        ended: *time
        queue_time_s: *number
        wall_time_s: *number
        cpu_time_s: *number
        peak_memory_bytes: *integer
        slots: *integer
        cost: *number
        outcome: *string
        code: *string
        exit_code: *integer
    UsageSum:
      type: object
      required: [by, attempts, bookings, queue_time_s, wall_time_s, slot_time_s, cpu_time_s, peak_memory_bytes, cost]
      properties:
        by: *texts
        attempts: *integer
        bookings: *integer
        queue_time_s: *number
        wall_time_s: *number
        slot_time_s: *number
        cpu_time_s: *number
        peak_memory_bytes: *integer
        cost: *number
    Balance:
      type: object
      required: [period, measure, used, limit, spent]
      properties: {identity: *string, vo: *string, period: *string, measure: *string, used: *number, limit: *number, spent: *boolean}

    Explanation:
      type: object
      required: [name, mapped, steps]
      properties:
        name: *string
        vo: *string
        groups: *strings
        mapped: *boolean
        match:
          type: object
          required: [source, many, account, admin, gateway, accept_limited]
          properties:
            source: {type: string, description: Which rule or which line of the grid-mapfile.}
            dn: *string
            username: *string
            many: {type: boolean, description: More than one identity can match.}
            account: *string
            pool: *string
            accounts: *texts
            other_accounts: *strings
            backends: *strings
            admin: *boolean
            gateway: *boolean
            accept_limited: *boolean
        steps: {type: array, items: {type: string}, description: "A sentence for each rule, and for each other thing that counted."}
    Replica:
      type: object
      required: [name, host, started, leads, drives]
      properties: {name: *string, host: *string, started: *time, leads: *boolean, drives: *strings}
    Lease:
      type: object
      required: [account, holder, since]
      properties: {account: *string, holder: *string, since: *time}
