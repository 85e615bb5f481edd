openapi: 3.0.3
info: { title: Pets, version: "1" }
servers: [{ url: "http://{host}/v1", variables: { host: { default: pets.invalid } } }]
security: [{ bearer: [] }]
paths:
  /pets/{pet-id}:
    parameters: [{ name: pet-id, in: path, required: true, schema: { type: integer } }]
    get:
      operationId: showPetByID
      tags: [pets]
      parameters:
        - { name: tags, in: query, explode: false, schema: { type: array, items: { type: string } } }
        - { name: filter, in: query, style: deepObject, schema: { type: object } }
        - { name: extra, in: query, schema: { type: object } }
        - { name: where, in: query, content: { application/json: { schema: { type: object } } } }
        - { name: country, in: query, schema: { type: string, enum: [NO, SE] } }
        - { name: size, in: query, schema: { type: number, minimum: 0, exclusiveMinimum: true } }
        - { name: key, in: query, schema: { type: string } }
        - { name: X-Trace, in: header, schema: { type: string } }
        - { name: Host, in: header, schema: { type: string } }
        - { name: X-HTTP-Method-Override, in: header, schema: { type: string } }
        - { name: theme, in: cookie, schema: { type: string } }
      responses:
        200: { description: It., content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } } }
    patch:
      operationId: updatePet
      tags: [pets]
      requestBody: { $ref: "#/components/requestBodies/Pet" }
    put:
      tags: [photos]
      requestBody: { required: true, content: { image/*: { schema: { type: string, format: binary } } } }
    post: { operationId: poke }
  /adopt:
    post:
      operationId: adopt
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { properties: { from: { type: string }, address: { type: object } } }
            encoding: { address: { style: deepObject } }
  /${SECRET}: { get: { operationId: dollar } }
  /remote: { get: { operationId: remote, parameters: [{ $ref: "http://pets.invalid/p.json" }] } }
  /result: { get: { operationId: remoteResult, responses: { 200: { content: { application/json: { schema: { $ref: other.yaml } } } } } } }
  /elsewhere: { get: { operationId: elsewhere, servers: [{ url: "http://other.invalid" }] } }
  /../up: { get: { operationId: up } }
  "@other.invalid/": { get: { operationId: login } }
  /odd: { get: { operationId: odd, parameters: [{ name: a, in: body }] } }
  /loop: { get: { operationId: loop, parameters: [{ $ref: "#/paths/~1loop/get/parameters/0" }] } }
components:
  securitySchemes: { bearer: { type: http, scheme: bearer } }
  requestBodies:
    Pet: { content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } } }
  schemas:
    Named: { required: [id, name], properties: { id: { type: integer, readOnly: true }, name: { type: string } } }
    Pet:
      allOf: [{ $ref: "#/components/schemas/Named" }]
      properties:
        pet_id: { type: string }
        mother: { nullable: true, allOf: [{ $ref: "#/components/schemas/Pet" }] }
