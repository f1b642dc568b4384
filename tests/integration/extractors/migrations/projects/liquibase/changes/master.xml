<?xml version="1.0" encoding="UTF-8"?>
<databaseChangeLog xmlns="http://www.liquibase.org/xml/ns/dbchangelog" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://www.liquibase.org/xml/ns/dbchangelog http://www.liquibase.org/xml/ns/dbchangelog/dbchangelog-latest.xsd">
  <property name="key" value="uuid" dbms="postgresql"/>
  <property name="key" value="varchar(36)"/>
  <property file="data/sizes.properties"/>
  <preConditions><not><dbms type="h2"/></not></preConditions>

  <changeSet id="last" author="ana" runOrder="last">
    <addColumn tableName="ships"><column name="added_last" type="int"/></addColumn>
  </changeSet>
  <changeSet id="tables" author="ana">
    <comment>The first tables</comment>
    <createTable tableName="ships" remarks="Every ship's row">
      <column name="id" type="bigint" autoIncrement="true" startWith="100"><constraints primaryKey="true"/></column>
      <column name="name" type="varchar(${size})" remarks="As painted \ on the bow"><constraints nullable="false" unique="true"/></column>
      <column name="CallSign" type="${key}"/>
      <column name="TONS" type="int" defaultValueNumeric="10.0"/>
      <column name="ORDER" type="int" defaultValue="7"/>
      <column name="afloat" type="boolean" defaultValueBoolean="true"/>
      <column name="sunk" type="boolean" defaultValue="0"/>
      <column name="motto" type="varchar(20)" defaultValue="it's ${unknown}"/>
      <column name="blank" type="varchar(20)" defaultValue=""/>
      <column name="built" type="date" defaultValueDate="2001-02-03"/>
      <column name="seen" type="datetime" defaultValueDate="2001-02-03T04:05:06"/>
      <column name="made" type="timestamp" defaultValueComputed="CURRENT_TIMESTAMP"/>
      <column name="touched" type="datetime" defaultValue="now()"/>
      <column name="home_port" type="varchar(5)"/>
      <column name="yard" type="varchar(9)" defaultValue="null"/>
    </createTable>
    <createTable tableName="Berths">
      <column name="quay" type="char(2)"><constraints primaryKey="true" primaryKeyName="pk_berths"/></column>
      <column name="place" type="int"><constraints primaryKey="true"/></column>
      <column name="ship" type="bigint"><constraints references="ships(id)" foreignKeyName="fk_ship" deleteCascade="true"/></column>
      <column name="tug" type="bigint"><constraints referencedTableName="ships" referencedColumnNames="id" foreignKeyName="fk_tug"/></column>
      <column name="x" type="int"><constraints unique="true" uniqueConstraintName="ux_spot"/></column>
      <column name="y" type="int"><constraints unique="true" uniqueConstraintName="ux_spot"/></column>
    </createTable>
    <rollback><dropTable tableName="ships"/></rollback>
  </changeSet>
  <changeSet id="first" author="ana" runOrder="first" objectQuotingStrategy="QUOTE_ALL_OBJECTS">
    <createTable tableName="LOG"><column name="ID" type="int"/><column name="n" type="int"/></createTable>
    <modifySql dbms="mysql,mariadb"><append value=" ENGINE=MyISAM"/></modifySql>
    <modifySql dbms="postgresql"><replace replace="INTEGER" with="BIGINT"/></modifySql>
  </changeSet>
  <changeSet id="folded" author="ana" objectQuotingStrategy="QUOTE_ONLY_RESERVED_WORDS">
    <createTable tableName="CrewList" ifNotExists="true">
      <column name="Id" type="int"/><column name="User" type="int"/><column name="first-name" type="varchar(9)"/>
    </createTable>
  </changeSet>
  <changeSet id="rows" author="ana">
    <insert tableName="ships"><column name="id" valueNumeric="1"/><column name="name">Ada</column><column name="sunk" valueBoolean="never"/></insert>
    <loadData tableName="ships" file="data/ships.csv" separator=";">
      <column header="title" name="name" type="STRING"/><column name="note" type="SKIP"/>
    </loadData>
    <loadUpdateData tableName="ships" file="data/more.csv" primaryKey="id"/>
    <update tableName="ships"><column name="home_port" value="OSL"/><where>id = ?</where><whereParams><param valueNumeric="1"/></whereParams></update>
    <delete tableName="ships"><where>name = 'Cleo'</where></delete>
  </changeSet>
  <changeSet id="columns" author="ana">
    <createTable tableName="cargo">
      <column name="id" type="int"/><column name="kind" type="varchar(9)" defaultValue="box" remarks="Its kind"/>
      <column name="a" type="varchar(3)"/><column name="b" type="varchar(3)"/><column name="gone" type="int"/>
      <column name="gone2" type="int"/><column name="weight" type="int" defaultValueNumeric="1"><constraints nullable="false"/></column>
      <column name="price" type="int" defaultValueNumeric="1"><constraints nullable="false"/></column><column name="at" type="datetime"/>
    </createTable>
    <addColumn tableName="ships">
      <column name="flag" type="char(2)" value="NO" remarks="Where it is registered"><constraints nullable="false"/></column>
      <column name="imo" type="int"><constraints unique="true" uniqueConstraintName="ux_imo"/></column>
    </addColumn>
    <addColumn tableName="cargo">
      <column name="ship" type="bigint"><constraints foreignKeyName="fk_cargo" references="ships(id)" deleteCascade="true"/></column>
      <column name="owner" type="bigint"><constraints foreignKeyName="fk_owner" referencedTableName="ships" referencedColumnNames="id"/></column>
      <column name="n" type="serial"/>
    </addColumn>
    <renameColumn tableName="cargo" oldColumnName="kind" newColumnName="sort" columnDataType="varchar(9)"/>
    <modifyDataType tableName="cargo" columnName="weight" newDataType="bigint"/>
    <dropColumn tableName="cargo" columnName="gone"/>
    <dropColumn tableName="cargo"><column name="gone2"/></dropColumn>
    <mergeColumns tableName="cargo" column1Name="a" column2Name="b" joinString="-" finalColumnName="ab" finalColumnType="varchar(7)"/>
    <addNotNullConstraint tableName="ships" columnName="home_port" columnDataType="varchar(5)" defaultNullValue="NONE"/>
    <dropNotNullConstraint tableName="cargo" columnName="price" columnDataType="int"/>
    <addDefaultValue tableName="cargo" columnName="ab" defaultValue="a-b"/>
    <addDefaultValue tableName="cargo" columnName="at" defaultValueComputed="now()"/>
    <addDefaultValue tableName="cargo" columnName="n" defaultValueNumeric="3"/>
    <dropDefaultValue tableName="ships" columnName="built"/>
    <setColumnRemarks tableName="cargo" columnName="price" columnDataType="int" remarks="In cents"/>
    <setTableRemarks tableName="cargo" remarks="What ships carry"/>
  </changeSet>
  <changeSet id="keys" author="ana">
    <addPrimaryKey tableName="cargo" columnNames="id"/>
    <addAutoIncrement tableName="cargo" columnName="id" columnDataType="int" startWith="5"/>
    <addUniqueConstraint tableName="cargo" columnNames="ab, sort" constraintName="ux_cargo"/>
    <addUniqueConstraint tableName="cargo" columnNames="price"/>
    <dropUniqueConstraint tableName="Berths" constraintName="ux_spot"/>
    <dropPrimaryKey tableName="Berths"/>
    <dropAllForeignKeyConstraints baseTableName="Berths"/>
    <dropForeignKeyConstraint baseTableName="cargo" constraintName="fk_owner"/>
    <addForeignKeyConstraint baseTableName="Berths" baseColumnNames="x" constraintName="fk_x" referencedTableName="cargo" referencedColumnNames="id" onDelete="SET NULL" onUpdate="CASCADE"/>
    <addLookupTable existingTableName="ships" existingColumnName="home_port" newTableName="ports" newColumnName="code" newColumnDataType="varchar(5)" constraintName="fk_port"/>
    <createIndex tableName="ships" indexName="ix_flag" unique="true"><column name="flag"/><column name="id" descending="true"/></createIndex>
    <createIndex tableName="ships" indexName="ix_gone"><column name="built" defaultValueComputed="NULL"/></createIndex>
    <dropIndex tableName="ships" indexName="ix_gone"/>
    <createTable tableName="old"><column name="a" type="int"/></createTable>
    <renameTable oldTableName="old" newTableName="older"/>
    <createTable tableName="oldest"><column name="a" type="int"/></createTable>
    <dropTable tableName="oldest" cascadeConstraints="true"/>
  </changeSet>
  <changeSet id="tag" author="ana"><tagDatabase tag="keys"/></changeSet>
  <changeSet id="views" author="ana" runOnChange="true">
    <createView viewName="names" replaceIfExists="true">
      select id, name from ships -- All of them
    </createView>
    <createView viewName="flags" path="sql/flags.sql" relativeToChangelogFile="true" fullDefinition="true"/>
    <createView viewName="gone">select 1 as one</createView>
    <renameView oldViewName="gone" newViewName="going"/>
    <dropView viewName="going" ifExists="true"/>
    <sqlFile path="sql/notes.sql"/>
    <sql dbms="h2">drop table ships</sql>
    <sql>alter table notes add b int; alter table notes add c int</sql>
  </changeSet>
  <changeSet id="sequences" author="ana" dbms="postgresql,mariadb">
    <createSequence sequenceName="tickets" startValue="1050" incrementBy="50" minValue="1" maxValue="9999" cycle="true"/>
    <alterSequence sequenceName="tickets" incrementBy="5"/>
    <createSequence sequenceName="spare"/>
    <dropSequence sequenceName="spare"/>
  </changeSet>
  <changeSet id="postgres" author="ana" dbms="postgresql">
    <sql>create schema "Yard"</sql>
    <createSequence sequenceName="small" dataType="int" cacheSize="3"/>
    <renameSequence oldSequenceName="small" newSequenceName="Smaller"/>
    <createTable schemaName="Yard" tableName="docks">
      <column name="id" type="int" autoIncrement="true" generationType="ALWAYS" startWith="3" incrementBy="2"><constraints primaryKey="true" deferrable="true"/></column>
      <column name="ticket" type="bigint" defaultValueSequenceNext="tickets"/>
      <column name="twice" type="int" defaultValueComputed="GENERATED ALWAYS AS (id * 2) STORED"/>
      <column name="token" type="uuid" defaultValue="gen_random_uuid()"/>
      <column name="ratio" type="FLOAT8" defaultValueNumeric="0.0"/>
      <column name="label" type="varchar(3)" defaultValueNumeric="1"/>
      <column name="fee" type="decimal(9,2)" defaultValueComputed="NULL"/>
      <column name="stay" type="interval" defaultValue="1 day"/>
      <column name="doc" type="jsonb" defaultValue="{}"/>
      <column name="ship" type="bigint"/>
    </createTable>
    <addDefaultValue tableName="older" columnName="a" defaultValueSequenceNext="Smaller"/>
    <addForeignKeyConstraint baseTableSchemaName="Yard" baseTableName="docks" baseColumnNames="ship" constraintName="fk_dock" referencedTableName="ships" referencedColumnNames="id" deferrable="true" initiallyDeferred="true" validate="false"/>
    <createIndex tableName="ships" indexName="ix_lower"><column name="lower(name)"/></createIndex>
    <createIndex schemaName="Yard" tableName="docks" indexName="ix_doc" using="gin"><column name="doc"/></createIndex>
    <createView viewName="remarked" remarks="A view">select 1 as one</createView>
    <createProcedure procedureName="sink">create procedure sink() language plpgsql as $$ begin delete from ships; end $$;</createProcedure>
  </changeSet>
  <changeSet id="mysql" author="ana" dbms="mysql,mariadb">
    <addColumn tableName="cargo"><column name="second" type="int" afterColumn="id"/></addColumn>
    <addColumn tableName="cargo"><column name="changed" type="timestamp" defaultValueComputed="CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"/></addColumn>
    <createProcedure procedureName="sink" replaceIfExists="true">create procedure sink() begin delete from cargo; delete from ships; end</createProcedure>
  </changeSet>
  <includeAll path="parts/"/>
  <include file="missing.xml" errorIfMissing="false"/>
</databaseChangeLog>
