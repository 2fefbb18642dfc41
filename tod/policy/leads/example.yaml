# A made-up home-services merchant. The fixed flow asks for the slots from top to bottom.
format_version: 1
start: 您好，这里是到家服务，请问有什么可以帮您？
triggers:
  urgent:
    keywords: [急, 马上]
  price:
    keywords: [多少钱, 价格]
    response: 价格要看具体情况，我先了解一下。
slots:
  service_type:
    ask: 请问您需要哪种服务？
    keywords: [保洁, 搬家, 维修]
  service_target:
    ask: 是家里还是公司需要？
    after: [service_type]
  address:
    ask: 您在哪个区？
  time:
    ask: 您希望什么时候上门？
  contact:
    ask: 方便留个电话吗？师傅会尽快联系您。
    contact: true
  budget:
    ask: 您的预算大概是多少？
  confirm:
    ask: 我们明码标价，不满意免费返工。就按这个需求给您安排，可以吗？
    after: [service_type]
end: 好的，已经记下了，感谢您的咨询。
handover: 我请同事来为您服务，请稍等。
