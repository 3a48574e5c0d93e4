# Every style of parameter and kind of body that kin-openapi can read. Values are required
# and typed, so that a request in the wrong style fails.
openapi: 3.0.3
info: {title: Styles, version: "1"}
components:
  schemas:
    One: {type: integer}
    List: {type: array, minItems: 2, items: {type: integer}}
    Map:
      type: object
      required: [r, g]
      properties: {r: {type: integer}, g: {type: boolean}}
    Text: {type: string, enum: ["a b", "x&y=z", "50%+1", "é?#"]}
paths:
  /path/simple/joined/{one}/{list}/{map}:
    get:
      parameters:
        - {name: one, in: path, style: simple, explode: false, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: path, style: simple, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: path, style: simple, explode: false, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /path/simple/exploded/{one}/{list}/{map}:
    get:
      parameters:
        - {name: one, in: path, style: simple, explode: true, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: path, style: simple, explode: true, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: path, style: simple, explode: true, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /path/label/joined/{one}/{list}/{map}:
    get:
      parameters:
        - {name: one, in: path, style: label, explode: false, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: path, style: label, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: path, style: label, explode: false, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /path/label/exploded/{one}/{list}/{map}:
    get:
      parameters:
        - {name: one, in: path, style: label, explode: true, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: path, style: label, explode: true, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: path, style: label, explode: true, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /path/matrix/joined/{one}/{list}/{map}:
    get:
      parameters:
        - {name: one, in: path, style: matrix, explode: false, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: path, style: matrix, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: path, style: matrix, explode: false, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /path/matrix/exploded/{one}/{list}/{map}:
    get:
      parameters:
        - {name: one, in: path, style: matrix, explode: true, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: path, style: matrix, explode: true, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: path, style: matrix, explode: true, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /query/form/joined:
    get:
      parameters:
        - {name: text, in: query, style: form, explode: false, required: true, schema: {$ref: "#/components/schemas/Text"}}
        - {name: list, in: query, style: form, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: query, style: form, explode: false, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /query/form/exploded:
    get:
      parameters:
        - {name: text, in: query, style: form, explode: true, required: true, schema: {$ref: "#/components/schemas/Text"}}
        - {name: list, in: query, style: form, explode: true, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: query, style: form, explode: true, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /query/spaceDelimited/joined:
    get:
      parameters:
        - {name: list, in: query, style: spaceDelimited, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
  /query/pipeDelimited/joined:
    get:
      parameters:
        - {name: list, in: query, style: pipeDelimited, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
  /query/deepObject/exploded:
    get:
      parameters:
        - {name: map, in: query, style: deepObject, explode: true, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /header/simple/joined:
    get:
      parameters:
        - {name: one, in: header, style: simple, explode: false, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: header, style: simple, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: header, style: simple, explode: false, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /header/simple/exploded:
    get:
      parameters:
        - {name: one, in: header, style: simple, explode: true, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: header, style: simple, explode: true, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: header, style: simple, explode: true, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /cookie/form/joined:
    get:
      parameters:
        - {name: one, in: cookie, style: form, explode: false, required: true, schema: {$ref: "#/components/schemas/One"}}
        - {name: list, in: cookie, style: form, explode: false, required: true, schema: {$ref: "#/components/schemas/List"}}
        - {name: map, in: cookie, style: form, explode: false, required: true, schema: {$ref: "#/components/schemas/Map"}}
  /content/{text}:
    get:
      parameters:
        - {name: text, in: path, required: true, schema: {$ref: "#/components/schemas/Text"}}
        - {name: map, in: query, required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Map"}}}}
  /body/object:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [id, map]
              properties:
                id: {type: integer, readOnly: true}
                map: {$ref: "#/components/schemas/Map"}
                note: {type: string, nullable: true}
                size: {type: number, minimum: 50, exclusiveMinimum: true}
  /body/list:
    post:
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/List"}
  /body/form:
    post:
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              additionalProperties: false
              required: [text, list]
              properties:
                text: {$ref: "#/components/schemas/Text"}
                list: {$ref: "#/components/schemas/List"}
  /body/multipart:
    post:
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              additionalProperties: false
              required: [file, text, map]
              properties:
                file: {type: string, format: binary}
                text: {$ref: "#/components/schemas/Text"}
                map: {$ref: "#/components/schemas/Map"}
  /body/text:
    post:
      requestBody:
        required: true
        content:
          text/plain:
            schema: {$ref: "#/components/schemas/Text"}
  /body/bytes:
    post:
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary, minLength: 3}
