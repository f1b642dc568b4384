databaseChangeLog:
  - property: {name: owner, value: nobody}
  - property: {name: width, value: 5, context: test}
  - property: {name: width, value: 6, context: prod}
  - property: {name: local, value: outermost, global: false}
  - changeSet:
      id: 1
      author: ana
      changes:
        - sql: create table ${owner} (${local} char(${width}))
  - include: {file: marks.sql, relativeToChangelogFile: yes}
  - include: {file: db/never.sql, contextFilter: test}
  - include: {file: db/never.sql, labels: beta}
  - include: {file: db/never.sql, ignore: true}
  - includeAll: {path: all, relativeToChangelogFile: true, endsWithFilter: .up.sql, labels: core}
