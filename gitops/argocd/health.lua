-- Argo CD's health check for every Headwater kind. Argo CD gives the object as `obj`.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready = conditions.Ready

if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return {status = "Progressing", message = "Waiting for the operator"}
end

local health = "Progressing"
if ready.reason == "Suspended" then
  health = "Suspended"
elseif ready.status == "True" then
  health = "Healthy"
elseif conditions.Stalled ~= nil then
  health = "Degraded"
end
return {status = health, message = ready.message}
